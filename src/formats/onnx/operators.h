#pragma once

#include <span>

#include "formats/onnx/lowering.h"

// The table from ONNX's operators to their lowerings. Each file in lowering/ holds one family, and its part of the
// table.
namespace ferrule::onnx {

inline constexpr int64_t kLatestOpset = 29;

struct Operator {
  /// With its domain, such as "Conv" or "com.microsoft.Gelu".
  std::string_view name;
  /// Returns output 0, or null if it has set that like the others, with Lowering::set_output.
  Term (*lower)(Lowering& node);
  /// What is not supported, for the documentation.
  std::string_view limits = {};
};

/// Every operator, sorted by name.
std::span<const Operator> operators();
/// Null if there is none.
const Operator* find_operator(std::string_view name);

// The families.
std::span<const Operator> activation_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> block_quantized_operators();
std::span<const Operator> control_flow_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> detection_operators();
std::span<const Operator> early_operators();
std::span<const Operator> einsum_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> expert_operators();
std::span<const Operator> fused_attention_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> iterative_operators();
std::span<const Operator> loss_operators();
std::span<const Operator> matmul_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> ngram_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> packing_operators();
std::span<const Operator> pooling_operators();
std::span<const Operator> qlinear_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> random_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> sampling_operators();
std::span<const Operator> sequence_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> string_operators();
// Those in ml/.
std::span<const Operator> feature_operators();
std::span<const Operator> linear_model_operators();
std::span<const Operator> tree_operators();

}  // namespace ferrule::onnx
