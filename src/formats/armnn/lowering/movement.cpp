#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "formats/armnn/lowering.h"
#include "formats/slices.h"
#include "graph/evaluate.h"
#include "tensor/elements.h"

// Layers that move elements, and those that read or make a shape.
namespace ferrule::armnn {
namespace {

/// Arm NN takes the shape from the output, and the descriptor may hold a -1.
void lower_reshape(Lowering& layer) {
  const std::optional<Shape> shape = layer.fixed_shape();
  layer.set_output_bits(
      layer.input().reshape(shape ? Ints(shape->begin(), shape->end()) : layer.descriptor().integers(0)));
}

/// Permute says where each axis goes, and Transpose where each comes from.
template <bool Inverse>
void lower_transpose(Lowering& layer) {
  const Term x = layer.input();
  const Ints order = sizes_at(layer.descriptor(), 0);
  require(is_permutation(order, x.rank()), order, " is not an order of ", x.rank(), " axes");
  layer.set_output_bits(x.transpose(Inverse ? inverse_permutation(order) : order));
}

void lower_channel_shuffle(Lowering& layer) {
  enum { kAxis, kGroups };
  const Term x = layer.input();
  const int64_t axis = x.axis(layer.descriptor().integer(kAxis));
  const int64_t groups = layer.descriptor().integer(kGroups);
  require(groups > 0, "there are ", groups, " groups");
  layer.set_output(x.unflatten(axis, {groups, -1}).move_axis(axis, axis + 1).flatten(axis, axis + 2));
}

/// A list of `count` views' origins or sizes.
std::vector<Ints> views_at(const FlatTable& table, int field, size_t count) {
  std::vector<Ints> views;
  for (const FlatTable& view : table.tables(field)) views.push_back(sizes_at(view, 0));
  require(count > 0 && views.size() == count, "there are ", views.size(), " views for ", count, " tensors");
  return views;
}
/// The field of an OriginsDescriptor. Its axis is only a hint.
constexpr int kOrigins = 3;

struct Part {
  Ints origin;
  Term value;
};

/// Joins parts that are sorted by their origins, and agree in those up to `axis`.
Term assemble(const Lowering& layer, std::span<const Part> parts, size_t axis) {
  if (axis == parts[0].origin.size()) {
    require(parts.size() == 1, "two inputs have the origin ", parts[0].origin);
    return parts[0].value;
  }
  Values slabs;
  Dim reached = 0;
  while (!parts.empty()) {
    const int64_t start = parts[0].origin[axis];
    require(!conflict(start, reached), "the input at ", parts[0].origin, " overlaps another, or leaves a gap");
    const size_t count = std::ranges::count(parts, start, [&](const Part& part) { return part.origin[axis]; });
    slabs.push_back(assemble(layer, parts.first(count), axis + 1));
    reached = reached + slabs.back()->shape[axis];
    parts = parts.subspan(count);
  }
  return slabs.size() == 1 ? Term(layer.import.graph, slabs[0])
                           : layer.compute(Concat{static_cast<int64_t>(axis)}, slabs);
}

void lower_concat(Lowering& layer) {
  std::vector<Part> parts;
  for (const Ints& origin : views_at(layer.descriptor(), kOrigins, layer.input_count())) {
    const Term x = layer.input(parts.size());
    require(origin.size() == x.rank() && x.rank() == layer.input(0).rank(), "the origin ", origin,
            " does not suit shape ", x->shape);
    parts.push_back({origin, x});
  }
  std::ranges::sort(parts, {}, &Part::origin);
  layer.set_output(assemble(layer, parts, 0));
}

void lower_stack(Lowering& layer) {
  const int64_t axis = resolve_axis(layer.descriptor().integer(0), layer.input().rank() + 1);
  Values parts;
  for (size_t k = 0; k < layer.input_count(); ++k) parts.push_back(layer.input(k).unsqueeze({axis}));
  layer.set_output(layer.compute(Concat{axis}, parts));
}

Term cut(Term x, const Ints& origin, const Ints& sizes) {
  require(origin.size() == x.rank() && sizes.size() == x.rank(), "a view of ", sizes, " at ", origin,
          " does not suit shape ", x->shape);
  SliceBuilder builder(x.graph());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Dim whole = x->shape[axis];
    const int64_t end = origin[axis] + sizes[axis];
    require(!whole.known() || end <= whole.number(), "a view of ", sizes, " at ", origin, " leaves shape ", x->shape);
    builder.add(static_cast<int64_t>(axis), x.ints({origin[axis]}), whole == end ? Term() : x.ints({end}));
  }
  return {x.graph(), builder.apply(x)};
}

void lower_splitter(Lowering& layer) {
  enum { kOriginsDescriptor, kSizes };
  const size_t count = layer.record.outputs.size();
  const std::vector<Ints> origins = views_at(layer.descriptor().table(kOriginsDescriptor), kOrigins, count);
  const std::vector<Ints> sizes = views_at(layer.descriptor(), kSizes, count);
  for (size_t k = 0; k < count; ++k) layer.set_output(cut(layer.input(), origins[k], sizes[k]), k);
}

void lower_slice(Lowering& layer) {
  enum { kOrigin, kSizes };
  layer.set_output_bits(
      cut(layer.input(), sizes_at(layer.descriptor(), kOrigin), sizes_at(layer.descriptor(), kSizes)));
}

void lower_strided_slice(Lowering& layer) {
  enum { kStarts, kEnds, kSteps, kBeginMask, kEndMask, kShrinkMask, kEllipsisMask, kNewAxisMask };
  const FlatTable descriptor = layer.descriptor();
  const auto mask = [&](int field) { return descriptor.get<uint32_t>(field); };
  const SliceMasks masks{mask(kBeginMask), mask(kEndMask), mask(kEllipsisMask), mask(kNewAxisMask), mask(kShrinkMask)};
  const Term x = layer.input();
  layer.set_output_bits(strided_slice(x, x.rank(), x.ints(descriptor.integers(kStarts)),
                                      x.ints(descriptor.integers(kEnds)), descriptor.integers(kSteps), masks));
}

void lower_reverse(Lowering& layer) {
  Term x = layer.input();
  for (const int64_t axis : resolve_axes(integers(require_constant(layer.sizes_input(1), "the axes")), x.rank())) {
    x = x.slice(axis, -1, INT64_MIN, -1);
  }
  layer.set_output(x);
}

/// The value is a stored number, not a real one.
void lower_pad(Lowering& layer) {
  enum { kWidths, kValue, kMode };
  const FlatTable descriptor = layer.descriptor();
  const PadMode mode = choice(descriptor, kMode, {PadMode::Constant, PadMode::Reflect, PadMode::Symmetric}, "mode");
  const Term x = layer.input().cast(layer.output().type);
  const double real =
      (descriptor.get<float>(kValue) - static_cast<double>(zero_point_of(x.type()))) * scale_of(x.type());
  const Term value = mode == PadMode::Constant && real != 0 ? x.scalar(real) : Term();
  layer.set_output(x.then(Pad{iota(0, std::ssize(x->shape)), mode}, {x.ints(widths_at(descriptor, kWidths)), value}));
}

void lower_tile(Lowering& layer) {
  layer.set_output(layer.input().then(Tile{}, {layer.ints(sizes_at(layer.descriptor(), 0))}));
}

void lower_gather(Lowering& layer) {
  layer.set_output(layer.input(0).gather(layer.descriptor().integer(0), layer.input(1)));
}

void lower_gather_nd(Lowering& layer) { layer.set_output(layer.input(0).then(GatherNd{}, {layer.input(1)})); }

/// Arm NN takes the shape from the output, if that has one.
Term shape_input(const Lowering& layer) {
  const std::optional<Shape> shape = layer.fixed_shape();
  return shape ? layer.ints(Ints(shape->begin(), shape->end())) : layer.sizes_input(0);
}

/// Inputs: what is updated, or the shape of as many zeros; the indices; the updates.
void lower_scatter_nd(Lowering& layer) {
  enum { kFunction, kHasInput, kAxis, kHasAxis };
  constexpr int kSubtract = 2;
  using enum ScatterMode;
  const FlatTable descriptor = layer.descriptor();
  require(!descriptor.flag(kHasAxis), "an axis is not supported, here or in Arm NN");
  const ScatterMode mode = choice(descriptor, kFunction, {Replace, Add, Add, Max, Min}, "function");
  Term updates = layer.real_input(2);
  if (descriptor.get<uint8_t>(kFunction) == kSubtract) updates = updates.unary(UnaryKind::Neg);
  const Term x = descriptor.flag(kHasInput, true) ? layer.real_input(0) : updates.scalar(0).expand(shape_input(layer));
  layer.set_output(x.then(ScatterNd{mode}, {layer.input(1), updates}));
}

void lower_fill(Lowering& layer) {
  const Tensor value = filled(layer.output().type, {}, layer.descriptor().get<float>(0));
  layer.set_output(Term(layer.import.graph, layer.import.graph.constant(value)).expand(shape_input(layer)));
}

void lower_rank(Lowering& layer) { layer.set_output(layer.ints({std::ssize(layer.input()->shape)}).squeeze({0})); }

constexpr LayerRule kRules[] = {
    {"Reshape", lower_reshape},
    {"Permute", lower_transpose<true>},
    {"Transpose", lower_transpose<false>},
    {"ChannelShuffle", lower_channel_shuffle},
    {"Concat", lower_concat},
    {"Merger", lower_concat},
    {"Stack", lower_stack},
    {"Splitter", lower_splitter},
    {"Slice", lower_slice},
    {"StridedSlice", lower_strided_slice},
    {"ReverseV2", lower_reverse},
    {"Pad", lower_pad},
    {"Tile", lower_tile},
    {"Gather", lower_gather},
    {"GatherNd", lower_gather_nd},
    {"ScatterNd", lower_scatter_nd},
    {"Fill", lower_fill},
    {"Rank", lower_rank},
    {"Shape", [](Lowering& layer) { layer.set_output(layer.input().sizes()); }},
};

}  // namespace

LayerRules movement_rules() { return kRules; }

}  // namespace ferrule::armnn
