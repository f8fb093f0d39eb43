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

/// Some models drop at inference too, to estimate how sure they are.
Term lower_dropout(Lowering& node) {
  const Term x = node.input(0);
  const auto with_mask = [&](Term y, Term is_kept) {
    if (node.wants(1)) node.set_output(1, is_kept.cast(node.opset < 10 ? x.type() : DataType::Bool).expand(x.sizes()));
    return y;
  };
  node.ignore("ratio");
  node.ignore("seed");
  const Term given = node.optional_input(1);
  if (!node.has_input(2) || known_integer(node.input(2)) == 0) return with_mask(x, node.scalar(DataType::Bool, 1));
  const Term zero = node.scalar(DataType::Float32, 0);
  const Term ratio =
      node.input(2).select(given ? given.cast(DataType::Float32) : zero.scalar(0.5), zero).reshape(Ints{});
  const Term is_kept = ratio.binary(BinaryKind::LessEqual, draw(node, Uniform, x.sizes()));
  const Term scale = (zero.scalar(1) / (zero.scalar(1) - ratio)).cast(x.type());
  return with_mask(x * is_kept.select(scale, x.scalar(0)), is_kept);
}

constexpr Operator kOperators[] = {
    {"Dropout", lower_dropout},
    {"Bernoulli", lower_like<bernoulli>},
    {"Multinomial", lower_multinomial},
    {"RandomNormal", lower_of_shape<normal>},
    {"RandomNormalLike", lower_like<normal>},
    {"RandomUniform", lower_of_shape<uniform>},
    {"RandomUniformLike", lower_like<uniform>},
};

}  // namespace

std::span<const Operator> random_operators() { return kOperators; }

}  // namespace ferrule::onnx
