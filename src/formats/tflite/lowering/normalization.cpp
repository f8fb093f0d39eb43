#include "ferrule/ops/normalization.h"

#include "formats/tflite/lowering.h"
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
  enum { kActivation };
  constexpr float kSmallestNorm = 1e-6F;
  Graph& graph = op.graph;
  Value* x = op.real_input(0);
  Value* sum = graph.add(Reduce{ReduceKind::Sum, {last_axis(op)}}, {binary(graph, Mul, x, x)});
  Value* norm = graph.add(Unary{UnaryKind::Clamp, kSmallestNorm, kInfinity}, {unary(graph, UnaryKind::Sqrt, sum)});
  op.set_output(activate(graph, binary(graph, Div, x, norm), activation_at(op.options(Options::L2Norm), kActivation)));
}

void lower_local_response_normalization(Lowering& op) {
  enum { kRadius, kBias, kAlpha, kBeta };
  const FlatTable options = op.options(Options::LocalResponseNormalization);
  op.set_output(local_response(op.real_input(0), {0, 0, options.integer(kRadius)}, options.get<float>(kBias),
                               options.get<float>(kAlpha), options.get<float>(kBeta)));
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
