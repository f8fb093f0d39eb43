#include <algorithm>

#include "ferrule/ops/movement.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/scope.h"
#include "ops/compositions.h"

namespace ferrule::onnx {
namespace {

Term lower_transpose(Lowering& node) {
  const Term x = node.input(0);
  if (node.has("perm")) return x.transpose(node.integers("perm"));
  Ints order = iota(0, std::ssize(x->shape));
  std::reverse(order.begin(), order.end());
  return x.transpose(order);
}

Term lower_expand(Lowering& node) { return node.input(0).expand(node.input(1)); }

Term lower_tile(Lowering& node) { return node.input(0).then(Tile{}, {node.input(1)}); }

Term lower_concat(Lowering& node) {
  Values others;
  for (size_t k = 1; k < node.input_count(); ++k) others.push_back(node.input(k));
  return node.input(0).concat(node.integer("axis"), others);
}

/// `x` before any reshaping or casting.
const Value* origin_of(const Value* x) {
  while (x->producer && (kind_of(x->producer->op) == OpKind::Reshaping || x->producer->as<Cast>()))
    x = x->producer->input(0);
  return x;
}

/// Whether `end` is spelled as `start + 1`: as that, or as `i + k + 1` beside `i + k`.
bool is_one_past(const Value* start, const Value* end) {
  const auto as_sum = [](const Value* x) -> std::pair<const Value*, int64_t> {
    x = origin_of(x);
    const auto* sum = produced_by<Binary>(x);
    for (size_t k = 0; sum && sum->kind == BinaryKind::Add && k < 2; ++k) {
      if (const auto addend = known_integer(x->producer->input(k)))
        return {origin_of(x->producer->input(1 - k)), *addend};
    }
    return {x, 0};
  };
  const auto [first, first_offset] = as_sum(start);
  const auto [last, last_offset] = as_sum(end);
  return (last == origin_of(start) && last_offset == 1) ||
         (last == first && last_offset > INT64_MIN && last_offset - 1 == first_offset);
}

Term slice(Lowering& node, Term starts, Term ends) {
  const Term x = node.input(0);
  Ints axes = node.has_input(3) ? node.constant_integers(3, "the axes") : node.integers("axes");
  if (axes.empty()) axes = iota(0, std::min<int64_t>(product(starts->shape).number(), kMaxRank + 1));
  const Ints steps = node.has_input(4) ? node.constant_integers(4, "the steps") : Ints();
  const auto counted = [&](Term bounds) {
    return all_known(bounds->shape) ? bounds : bounds.reshape({std::ssize(axes)});
  };
  const Term y = x.then(Slice{resolve_axes(axes, x.rank()), steps}, {counted(starts), counted(ends)});
  const bool is_one_item = node.scope.import().presumes_one_item && axes.size() == 1 &&
                           (steps.empty() || steps[0] == 1) && is_one_past(starts, ends);
  return is_one_item ? y.squeeze(axes).unsqueeze(axes) : y;
}

Term lower_dynamic_slice(Lowering& node) { return slice(node, node.input(1), node.input(2)); }

Term lower_slice(Lowering& node) {
  if (node.opset >= 10) return lower_dynamic_slice(node);
  return slice(node, node.ints(node.integers("starts")), node.ints(node.integers("ends")));
}

Term lower_split(Lowering& node) {
  const Term x = node.input(0);
  const auto count = static_cast<int64_t>(node.output_count());
  require(node.integer("num_outputs", count) == count, "num_outputs differs from the number of outputs");
  const Term lengths = node.has("split") ? node.ints(node.integers("split")) : node.optional_input(1);
  const bool are_given = lengths && product(lengths->shape) != 0;
  const Values parts = split(x, x.axis(node.integer("axis", 0)), count, are_given ? lengths : Term());
  for (size_t k = 0; k < parts.size(); ++k) node.set_output(k, parts[k]);
  return {};
}

Term lower_pad(Lowering& node) {
  using enum PadMode;
  const Term x = node.input(0);
  const Ints axes = node.has_input(3) ? node.constant_integers(3, "the axes") : iota(0, std::ssize(x->shape));
  const Pad pad{
      resolve_axes(axes, x.rank()),
      node.choice<PadMode>("mode", {{"constant", Constant}, {"reflect", Reflect}, {"edge", Edge}, {"wrap", Wrap}})};
  if (node.opset < 11) return x.then(pad, {node.ints(node.integers("pads")), x.scalar(node.real("value", 0))});
  return x.then(pad, {node.input(1), node.optional_input(2)});
}

Term lower_center_crop_pad(Lowering& node) {
  const Term x = node.input(0);
  const Ints axes = node.has("axes") ? resolve_axes(node.integers("axes"), x.rank()) : iota(0, std::ssize(x->shape));
  const Term growth = node.input(1).cast(DataType::Int64) - x.sizes().gather(0, node.ints(axes));
  const Term before = growth / 2.0;  // Truncates, so the odd one is at the end, whether it is added or cut.
  return x.then(Pad{axes}, {before.concat(0, {growth - before})});
}

int64_t read_block_size(Lowering& node) {
  const int64_t block = node.integer("blocksize");
  require(block > 0, "the block size ", block, " is not positive");
  require(node.input(0).rank() == 4, "shape ", node.input(0)->shape, " does not have 4 axes");
  return block;
}

// These two work channels-last, as the convolutions around them do.

Term lower_depth_to_space(Lowering& node) {
  const int64_t block = read_block_size(node);
  const Term x = node.input(0).channels_last();
  const bool channel_is_outermost = node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}});
  if (!channel_is_outermost) return depth_to_space(x, block).channels_first();
  return x.unflatten(3, {-1, block, block}).transpose({0, 1, 4, 2, 5, 3}).flatten(3, 5).flatten(1, 3).channels_first();
}

Term lower_space_to_depth(Lowering& node) {
  const int64_t block = read_block_size(node);
  const Term x = node.input(0).channels_last();
  const bool channel_is_outermost = node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}});
  if (!channel_is_outermost) return space_to_depth(x, block).channels_first();
  return x.unflatten(2, {-1, block})
      .unflatten(1, {-1, block})
      .transpose({0, 1, 3, 5, 2, 4})
      .flatten(3, 6)
      .channels_first();
}

constexpr Operator kOperators[] = {
    {"CenterCropPad", lower_center_crop_pad},
    {"Concat", lower_concat},
    {"DepthToSpace", lower_depth_to_space},
    {"DynamicSlice", lower_dynamic_slice},
    {"Expand", lower_expand},
    {"Pad", lower_pad},
    {"Slice", lower_slice},
    {"SpaceToDepth", lower_space_to_depth},
    {"Split", lower_split},
    {"Tile", lower_tile},
    {"Transpose", lower_transpose},
};

}  // namespace

std::span<const Operator> movement_operators() { return kOperators; }

}  // namespace ferrule::onnx
