#include "formats/onnx/ml/scores.h"

#include <numbers>

#include "ferrule/ops/normalization.h"
#include "ops/strings.h"

namespace ferrule::onnx::ml {
namespace {

using enum UnaryKind;

/// The inverse of the normal distribution, by Winitzki's approximation of the inverse error function.
Term probit(Term p) {
  constexpr double kShape = 0.147;
  const Term x = p * 2.0 - 1.0;
  const Term log = ((x.scalar(1) - x) * (x + 1.0)).unary(Log);
  const Term middle = log * 0.5 + 2 / (std::numbers::pi * kShape);
  return ((middle * middle - log / kShape).unary(Sqrt) - middle).then(kRelu).unary(Sqrt) * x.unary(Sign) *
         std::numbers::sqrt2;
}

}  // namespace

Term rows_of(Lowering& node, bool keeps_doubles) {
  const Term x = node.input(0).with_rank(2);
  return keeps_doubles && x.type() == DataType::Float64 ? x : x.cast(DataType::Float32);
}

Term numbers(Lowering& node, std::string_view name, DataType type, const Ints& shape) {
  return any_constant(node.graph, first_list(node, {name})).cast(type).reshape(shape);
}

Tensor first_list(Lowering& node, std::initializer_list<std::string_view> names) {
  Tensor found;
  for (const std::string_view name : names) {
    if (const Tensor list = node.list(name); !found && list && list.size() > 0) found = list.reshape({list.size()});
  }
  if (!found) refuse("the attribute '", *names.begin(), "' is missing");
  return found;
}

Transform read_transform(Lowering& node) {
  using enum Transform;
  return node.choice<Transform>("post_transform", {{"NONE", None},
                                                   {"SOFTMAX", Softmax},
                                                   {"LOGISTIC", Logistic},
                                                   {"SOFTMAX_ZERO", SoftmaxZero},
                                                   {"PROBIT", Probit}});
}

Term transformed(Term scores, Transform transform) {
  switch (transform) {
    case Transform::None: break;
    case Transform::Softmax: return scores.then(Softmax{1});
    case Transform::Logistic: return scores.unary(Sigmoid);
    case Transform::SoftmaxZero:
      return scores.unary(Abs)
          .binary(BinaryKind::LessEqual, 1e-7)
          .select(scores.scalar(-kInfinity), scores)
          .then(Softmax{1});
    case Transform::Probit: return probit(scores);
  }
  return scores;
}

Term winners(Term scores) { return scores.then(ArgReduce{1}).squeeze({1}); }

Term above(Term score, double threshold) {
  return score.scalar(threshold).binary(BinaryKind::Less, score).cast(DataType::Int64).squeeze({1});
}

Term classify(Lowering& node, const Tensor& labels, Term classes, Term scores) {
  node.set_output(1, scores.cast(DataType::Float32));
  return pick(labels, classes);
}

}  // namespace ferrule::onnx::ml
