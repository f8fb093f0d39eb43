#include "ferrule/ops/matmul.h"

#include "ferrule/ops/reshaping.h"
#include "formats/tflite/lowering/product.h"

namespace ferrule::tflite {
namespace {

/// A hybrid product has a scale for each row of `a`.
Value* matmul(Lowering& op, Value* a, Value* b, Value* bias, bool asymmetric) {
  return add_product(op.graph, MatMul{}, a, b, b->rank() - 1, bias, op.output_type(),
                     HybridInput{hybrid_scheme(asymmetric), static_cast<int64_t>(a->rank()) - 1});
}

void lower_fully_connected(Lowering& op) {
  enum { kActivation, kWeightsFormat, kKeepDims, kAsymmetric, kBiasType, kQuantSpec };
  const FlatTable options = op.options(Options::FullyConnected);
  require(options.get<uint8_t>(kWeightsFormat) == 0, "shuffled weights are not supported");
  require(options.bytes(kQuantSpec).empty(), "a quant_spec is not supported");
  Value* x = op.input(0);
  Value* weights = op.input(1);
  require(weights->rank() == 2, "the weights have shape ", weights->shape, ", but need 2 axes");

  const auto rank = static_cast<int64_t>(x->rank());
  const bool keeps_axes = options.flag(kKeepDims);
  if (keeps_axes) {
    if (rank < 2) x = with_rank(op.graph, x, 2);
  } else if (rank == 0 || x->shape.back() != weights->shape[1]) {
    x = reshape(op.graph, x, {-1, weights->shape[1].number()});
  } else if (rank != 2) {
    x = op.graph.add(Flatten{0, rank - 1}, {x});
  }
  Value* y = matmul(op, x, swap_last_axes(op.graph, weights), bias_input(op, 2), options.flag(kAsymmetric));
  y = activate(op.graph, y, activation_at(options, kActivation));
  op.set_output(keeps_axes && rank < 2 ? squeeze(op.graph, y, {0}) : y);
}

void lower_batch_matmul(Lowering& op) {
  enum { kAdjointA, kAdjointB, kAsymmetric };
  const FlatTable options = op.options(Options::BatchMatMul);
  const auto operand = [&](size_t index, int adjoint_field) {
    Value* x = op.input(index);
    require(x->rank() >= 2, "input ", index, " has shape ", x->shape, ", but needs at least 2 axes");
    return options.flag(adjoint_field) ? swap_last_axes(op.graph, x) : x;
  };
  Value* a = operand(0, kAdjointA);
  op.set_output(matmul(op, a, operand(1, kAdjointB), nullptr, options.flag(kAsymmetric)));
}

constexpr OperatorRule kRules[] = {
    {"FULLY_CONNECTED", lower_fully_connected, "no shuffled weights, no quant_spec"},
    {"BATCH_MATMUL", lower_batch_matmul},
};

}  // namespace

OperatorRules matmul_rules() { return kRules; }

}  // namespace ferrule::tflite
