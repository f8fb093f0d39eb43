#include "ops/random.h"

#include <bit>

#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

using enum Distribution;

Term draw(Lowering& node, Distribution distribution, Term shape) {
  const RandomStream stream =
      node.has("seed") ? RandomStream(std::bit_cast<uint32_t>(node.real("seed"))) : RandomStream();
  return shape.then(Random{distribution, stream});
}

Term uniform(Lowering& node, Term shape) {
  const double low = node.real("low", 0);
  return draw(node, Uniform, shape) * (node.real("high", 1) - low) + low;
}

Term normal(Lowering& node, Term shape) {
  return draw(node, Normal, shape) * node.real("scale", 1) + node.real("mean", 0);
}

template <Term (*kDraw)(Lowering&, Term)>
Term lower_of_shape(Lowering& node) {
  return kDraw(node, node.ints(node.integers("shape"))).cast(node.data_type("dtype", DataType::Float32));
}

template <Term (*kDraw)(Lowering&, Term)>
Term lower_like(Lowering& node) {
  return kDraw(node, node.input(0).sizes()).cast(node.data_type("dtype", node.input(0).type().data_type()));
}

Term bernoulli(Lowering& node, Term shape) {
  return draw(node, Uniform, shape).binary(BinaryKind::Less, node.input(0));
}

/// The largest of the logits, after Gumbel noise is added to each, is a sample of their softmax.
Term lower_multinomial(Lowering& node) {
  const Term logits = node.input(0).cast(DataType::Float32);
  require(logits.rank() == 2, "shape ", logits->shape, " is not [batch, classes]");
  const Term shape = logits.size(0).concat(0, {node.ints({node.integer("sample_size", 1)}), logits.size(1)});
  const Term noise = draw(node, Uniform, shape).unary(UnaryKind::Log).unary(UnaryKind::Neg).unary(UnaryKind::Log);
  return (logits.unsqueeze({1}) - noise).then(ArgReduce{2}).squeeze({2}).cast(node.data_type("dtype", DataType::Int32));
}

constexpr Operator kOperators[] = {
    {"Bernoulli", lower_like<bernoulli>},       {"Multinomial", lower_multinomial},
    {"RandomNormal", lower_of_shape<normal>},   {"RandomNormalLike", lower_like<normal>},
    {"RandomUniform", lower_of_shape<uniform>}, {"RandomUniformLike", lower_like<uniform>},
};

}  // namespace

std::span<const Operator> random_operators() { return kOperators; }

}  // namespace ferrule::onnx
