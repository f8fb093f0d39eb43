#include "ops/normalization.h"

#include <algorithm>

#include "formats/tflite/lowering.h"
#include "ops/pooling.h"
#include "ops/reduction.h"

namespace ferrule::tflite {
namespace {

using enum BinaryKind;

int64_t last_axis(const Lowering& op) { return resolve_axis(-1, op.rank(0)); }

void lower_softmax(Lowering& op) {
  enum { kBeta };
  const float beta = op.options(Options::Softmax).get<float>(kBeta);
  op.set_output(op.compute(Softmax{.axis = last_axis(op), .beta = beta}, {op.input(0)}));
}

void lower_log_softmax(Lowering& op) {
  op.set_output(op.compute(Softmax{.axis = last_axis(op), .log = true}, {op.input(0)}));
}

void lower_l2_normalization(Lowering& op) {
  constexpr float kSmallestNorm = 1e-6F;
  Graph& graph = op.graph;
  Value* x = op.real_input(0);
  Value* sum = graph.add(Reduce{ReduceKind::Sum, {last_axis(op)}}, {binary(graph, Mul, x, x)});
  Value* norm = graph.add(Unary{UnaryKind::Clamp, kSmallestNorm, kInfinity}, {unary(graph, UnaryKind::Sqrt, sum)});
  op.set_output(binary(graph, Div, x, norm));
}

/// x / (bias + alpha * the sum of the squares in a window of channels) ^ beta.
void lower_local_response_normalization(Lowering& op) {
  enum { kRadius, kBias, kAlpha, kBeta };
  const FlatTable options = op.options(Options::LocalResponseNormalization);
  Graph& graph = op.graph;
  Value* x = op.real_input(0);
  require(x->rank() == 4, "the input has shape ", x->shape, ", but needs 4 axes");
  require(options.integer(kRadius) >= 0, "the radius is negative");
  const int64_t radius = std::min(options.integer(kRadius), x->shape[3].number());
  const int64_t width = 2 * radius + 1;

  // With one more axis, the channels are the last spatial axis of a pool.
  const Pool average{
      PoolKind::Average, {1, 1, width}, {.pads_begin = {0, 0, radius}, .pads_end = {0, 0, radius}}, true};
  Value* mean = squeeze(graph, graph.add(average, {unsqueeze(graph, binary(graph, Mul, x, x), {-1})}), {-1});
  Value* base = binary(graph, Mul, mean, options.get<float>(kAlpha) * static_cast<double>(width));
  base = binary(graph, Add, base, options.get<float>(kBias));
  op.set_output(binary(graph, Mul, x, binary(graph, Pow, base, -options.get<float>(kBeta))));
}

constexpr OperatorRule kRules[] = {
    {"SOFTMAX", lower_softmax},
    {"LOG_SOFTMAX", lower_log_softmax},
    {"L2_NORMALIZATION", lower_l2_normalization},
    {"LOCAL_RESPONSE_NORMALIZATION", lower_local_response_normalization},
};

}  // namespace

OperatorRules normalization_rules() { return kRules; }

}  // namespace ferrule::tflite
