#include "ops/compositions.h"

#include <algorithm>
#include <numbers>

#include "base/fail.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/selection.h"
#include "graph/evaluate.h"
#include "ops/compose.h"
#include "ops/pooling.h"
#include "tensor/elements.h"

namespace ferrule {
namespace {

/// From [block..., batch, spatial..., rest...] to the batch, each spatial axis followed by its block's, and the rest.
Ints interleaving_order(int64_t spatial_rank, size_t rank) {
  Ints order{spatial_rank};
  for (int64_t axis = 0; axis < spatial_rank; ++axis) order.insert(order.end(), {spatial_rank + 1 + axis, axis});
  while (order.size() < rank) order.push_back(std::ssize(order));
  return order;
}

/// Pads the spatial axes, or with negative widths crops them.
Term padded(Term x, int64_t spatial_rank, Term widths) { return x.then(Pad{iota(1, 1 + spatial_rank)}, {widths}); }

void check_block(Term x, const Ints& block) {
  require(!block.empty() && block.size() < x.rank() && std::ranges::min(block) > 0, "blocks of shape ", block,
          " do not suit shape ", x->shape);
}

}  // namespace

Value* with_type(Graph& graph, Value* value, const ElementType& type) {
  if (value->type == type) return value;
  require(value->type.data_type() == type.data_type(), "a tensor of ", value->type.data_type(), " is declared as ",
          type.data_type());
  return graph.add(Reinterpret{type}, {value});
}

Value* element(Graph& graph, Value* vector, int64_t index) {
  require(vector->rank() == 1 && index < vector->shape[0].number(), "a list of shape ", vector->shape,
          " has no element ", index);
  return slice(graph, vector, 0, index, index + 1);
}

std::optional<int64_t> known_integer(Value* value) {
  const Tensor data = fold(value);
  return data && data.size() == 1 ? std::optional(integers(data)[0]) : std::nullopt;
}

Term first(Term count, Term x) { return {x.graph(), slice_to(x.graph(), x, 0, count)}; }

Term non_zero(Term x) {
  const Term indices = x.then(NonZero{});
  return first(indices.sibling(1), indices);
}

Term diagonals(Term x) { return x.size(-1).range() - x.size(-2).range().unsqueeze({1}); }

Term reverse_sequence(Term x, Term lengths, int64_t time, int64_t batch) {
  const Term steps = x.size(time).range().with_trailing_axes(x.rank() - time);
  const Term ends = lengths.with_trailing_axes(x.rank() - batch);
  const Term sources = steps.binary(BinaryKind::Less, ends).select(ends - steps - 1.0, steps);
  return x.then(GatherElements{time}, {sources.expand(x.sizes())});
}

/// The largest of the logits, after Gumbel noise is added to each, is a sample of their softmax.
Values split(Term x, int64_t axis, int64_t count, Term lengths) {
  require(!lengths || (lengths.rank() == 1 && !conflict(lengths.dim(0), count)),
          "the lengths are not a vector with one for each output");
  const Term equal_part = (x.size(axis) + static_cast<double>(count - 1)) / static_cast<double>(count);
  Values parts;
  Term start = x.ints({0});
  for (int64_t k = 0; k < count; ++k) {
    const Term length = lengths ? lengths.slice(0, k, k + 1) : equal_part;
    const auto known = small_integers(*length);
    require(!known || !known->at(0).known() || known->at(0).number() >= 0, "a length is negative");
    const Term end = start + length;
    parts.push_back(x.slice(axis, start, end));
    start = end;
  }
  const auto total = small_integers(*start);
  require(!lengths || !total || !conflict(total->at(0), x.dim(axis)), "the lengths do not add up to ", x.dim(axis));
  return parts;
}

Term sample_classes(Term logits, Term count, const RandomStream& stream) {
  require(logits.rank() == 2, "shape ", logits->shape, " is not [batch, classes]");
  const Term uniform = logits.size(0).concat(0, {count, logits.size(1)}).then(Random{Distribution::Uniform, stream});
  const Term noise = uniform.unary(UnaryKind::Log).unary(UnaryKind::Neg).unary(UnaryKind::Log);
  return (logits.cast(DataType::Float32).unsqueeze({1}) - noise).then(ArgReduce{2}).squeeze({2});
}

Term space_to_depth(Term x, int64_t block) {
  return x.unflatten(2, {-1, block}).unflatten(1, {-1, block}).transpose({0, 1, 3, 2, 4, 5}).flatten(3, 6);
}

Term depth_to_space(Term x, int64_t block) {
  return x.unflatten(3, {block, block, -1}).transpose({0, 1, 3, 2, 4, 5}).flatten(3, 5).flatten(1, 3);
}

Term space_to_batch(Term x, const Ints& block, Term pads) {
  check_block(x, block);
  const int64_t spatial_rank = std::ssize(block);
  x = padded(x, spatial_rank, pads);
  for (int64_t axis = spatial_rank; axis > 0; --axis) x = x.unflatten(axis, {-1, block[axis - 1]});
  return x.transpose(inverse_permutation(interleaving_order(spatial_rank, x.rank()))).flatten(0, spatial_rank + 1);
}

Term batch_to_space(Term x, const Ints& block, Term crops) {
  check_block(x, block);
  const int64_t spatial_rank = std::ssize(block);
  Ints batch_axes = block;
  batch_axes.push_back(-1);
  x = x.unflatten(0, batch_axes);
  x = x.transpose(interleaving_order(spatial_rank, x.rank()));
  for (int64_t axis = 1; axis <= spatial_rank; ++axis) x = x.flatten(axis, axis + 2);
  return padded(x, spatial_rank, crops * -1.0);
}

Resize tensorflow_resize(Interpolation interpolation, bool align_corners, bool half_pixel_centers) {
  require(!align_corners || !half_pixel_centers, "align_corners and half_pixel_centers cannot both be set");
  Resize resize{
      .axes = {1, 2}, .interpolation = interpolation, .coordinates = Coordinates::Asymmetric, .multiplies = true};
  if (align_corners) resize.coordinates = Coordinates::AlignCorners;
  if (half_pixel_centers) resize.coordinates = Coordinates::HalfPixel;
  if (interpolation == Interpolation::Nearest) {
    if (half_pixel_centers) resize.coordinates = Coordinates::HalfPixelNearest;
    resize.rounding = align_corners ? Rounding::HalfUp : Rounding::Floor;
  }
  return resize;
}

Term local_response(Term x, Ints radii, float bias, float alpha, float beta) {
  require(x.rank() == 4, "the input has shape ", x->shape, ", but needs 4 axes");
  Ints kernel;
  for (size_t k = 0; k < radii.size(); ++k) {
    require(radii[k] >= 0, "the radius is negative");
    if (radii[k] > 0) radii[k] = std::min(radii[k], x->shape[k + 1].number());
    kernel.push_back(2 * radii[k] + 1);
  }
  // With one more axis, the channels are the last spatial axis of a pool.
  const Pool average{PoolKind::Average, kernel, {.pads_begin = radii, .pads_end = radii}, true};
  const Term mean = (x * x).unsqueeze({-1}).then(average).squeeze({-1});
  const Term base = mean * (alpha * static_cast<double>(element_count(Shape(kernel)))) + bias;
  return x * base.binary(BinaryKind::Pow, -beta);
}

Term frames(Term signal, int64_t axis, Term length, int64_t step) {
  require(step > 0, "the step between frames is ", step);
  const Term count = (signal.size(axis) - length).binary(BinaryKind::FloorDiv, signal.ints({step})) + 1.0;
  return signal.gather(axis, (count.range() * signal.ints({step})).unsqueeze({1}) + length.range());
}

Term cosine_window(Term size, bool periodic, const std::array<double, 3>& a) {
  const Term count = size.cast(DataType::Float64);
  const Term period = (count - (periodic ? 0.0 : 1.0)).binary(BinaryKind::Max, 1.0);
  const Term angle = count.range() * (2 * std::numbers::pi) / period;
  return (angle * 2.0).unary(UnaryKind::Cos) * a[2] - angle.unary(UnaryKind::Cos) * a[1] + a[0];
}

}  // namespace ferrule
