#pragma once

#include "ferrule/ops/quantization.h"
#include "formats/tflite/lowering.h"

// What the lowerings of convolutions and matrix products share.
namespace ferrule::tflite {

/// How a hybrid operator, whose input is float and whose weights are quantised, quantises that input in each run.
struct HybridInput {
  DynamicScheme scheme;
  /// The leading axes that have a scale for each index.
  int64_t outer_axes;
};

/// Adds `product` (Conv, ConvTranspose or MatMul) with a result of type `result`, in the arithmetic that the types call
/// for. `channel_axis` is the axis of `weights` that runs along the output's last. `bias` may be null.
Value* add_product(Graph& graph, const Op& product, Value* x, Value* weights, size_t channel_axis, Value* bias,
                   const ElementType& result, std::optional<HybridInput> hybrid);

/// The weights of a hybrid operator. The first hybrid models declare signed ones as uint8, with a zero point of 0.
Value* with_true_sign(Graph& graph, Value* weights);

/// The optional bias at an input. An integer one counts in the units of the sum whatever scales it declares.
Value* bias_input(const Lowering& op, size_t index);

inline DynamicScheme hybrid_scheme(bool asymmetric) {
  return asymmetric ? DynamicScheme::Asymmetric : DynamicScheme::Symmetric;
}

}  // namespace ferrule::tflite
