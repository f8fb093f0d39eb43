#include "ops/random.h"

#include <bit>

#include "formats/onnx/operators.h"
#include "ops/compositions.h"

namespace ferrule::onnx {
namespace {

using enum Distribution;

RandomStream stream_of(Lowering& node) {
  return node.has("seed") ? RandomStream(std::bit_cast<uint32_t>(node.real("seed"))) : RandomStream();
}

Term draw(Lowering& node, Distribution distribution, Term shape) {
  return shape.then(Random{distribution, stream_of(node)});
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

Term lower_multinomial(Lowering& node) {
  const Term count = node.ints({node.integer("sample_size", 1)});
  return sample_classes(node.input(0), count, stream_of(node)).cast(node.data_type("dtype", DataType::Int32));
}

constexpr Operator kOperators[] = {
    {"Bernoulli", lower_like<bernoulli>},       {"Multinomial", lower_multinomial},
    {"RandomNormal", lower_of_shape<normal>},   {"RandomNormalLike", lower_like<normal>},
    {"RandomUniform", lower_of_shape<uniform>}, {"RandomUniformLike", lower_like<uniform>},
};

}  // namespace

std::span<const Operator> random_operators() { return kOperators; }

}  // namespace ferrule::onnx
