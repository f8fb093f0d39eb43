#include <algorithm>

#include "base/arithmetic.h"
#include "ferrule/ops/movement.h"
#include "formats/slices.h"
#include "formats/tflite/lowering.h"

namespace ferrule::tflite {
namespace {

/// A size of -1 reaches to the end.
void lower_slice(Lowering& op) {
  Graph& graph = op.graph;
  Value* x = op.any_input(0);
  Value* starts = op.sizes_input(1);
  Value* sizes = op.sizes_input(2);
  SliceBuilder builder(graph);
  for (int64_t axis = 0; axis < static_cast<int64_t>(op.rank(0)); ++axis) {
    Value* start = element(graph, starts, axis);
    Value* size = element(graph, sizes, axis);
    Value* end = binary(graph, BinaryKind::Add, start, size);
    if (const std::optional<int64_t> count = known_integer(size)) {
      const int64_t first = known_integer(start).value_or(0);
      const bool fits =
          !x->shape[axis].known() || checked_add(first, std::max<int64_t>(*count, 0)) <= x->shape[axis].number();
      require(first >= 0 && *count >= -1 && fits, *count, " elements from ", first, " leave axis ", axis, " of shape ",
              x->shape);
      if (*count == -1) end = nullptr;
    } else {
      end = graph.add(Select{}, {binary(graph, BinaryKind::Less, size, 0.0), sizes_of(graph, x, axis, axis + 1), end});
    }
    builder.add(axis, start, end);
  }
  op.set_output_bits(builder.apply(x));
}

void lower_strided_slice(Lowering& op) {
  enum { kBeginMask, kEndMask, kEllipsisMask, kNewAxisMask, kShrinkMask, kEndIsOffset };
  const FlatTable options = op.options(Options::StridedSlice);
  const auto mask = [&](int field) { return options.get<uint32_t>(field); };
  const SliceMasks masks{mask(kBeginMask), mask(kEndMask), mask(kEllipsisMask), mask(kNewAxisMask), mask(kShrinkMask)};
  const Term starts = op.sizes_input(1);
  const Term ends = options.flag(kEndIsOffset) ? starts + op.sizes_input(2) : op.sizes_input(2);
  const Term x(op.graph, op.any_input(0));
  op.set_output_bits(strided_slice(x, op.rank(0), starts, ends, op.constant_integers(3, "the strides"), masks));
}

void lower_reverse(Lowering& op) {
  SliceBuilder builder(op.graph);
  for (const int64_t axis : resolve_axes(op.constant_integers(1, "the axes"), op.rank(0))) {
    builder.add(axis, nullptr, nullptr, -1);
  }
  op.set_output_bits(builder.apply(op.any_input(0)));
}

/// Cuts `x` into the outputs, with one of `lengths` each.
void split(Lowering& op, Value* x, int64_t axis, const Values& lengths) {
  Value* start = int_vector(op.graph, {0});
  for (size_t k = 0; k < lengths.size(); ++k) {
    Value* end = binary(op.graph, BinaryKind::Add, start, lengths[k]);
    op.set_output_bits(op.graph.add(Slice{{axis}}, {x, start, end}), k);
    start = end;
  }
}

void lower_split(Lowering& op) {
  Value* x = op.any_input(1);
  const int64_t axis = resolve_axis(op.constant_integer(0, "the axis"), op.rank(1));
  const auto parts = static_cast<int64_t>(op.output_count());
  require(parts > 0 && !conflict(x->shape[axis] / parts * parts, x->shape[axis]), "axis ", axis, " of shape ", x->shape,
          " does not split into ", parts, " equal parts");
  Value* length = binary(op.graph, BinaryKind::Div, sizes_of(op.graph, x, axis, axis + 1), static_cast<double>(parts));
  split(op, x, axis, Values(parts, length));
}

/// One length may be -1, for what the others leave.
void lower_split_v(Lowering& op) {
  Graph& graph = op.graph;
  Value* x = op.any_input(0);
  const int64_t axis = resolve_axis(op.constant_integer(2, "the axis"), op.rank(0));
  Value* given = op.sizes_input(1);
  Value* rest = sizes_of(graph, x, axis, axis + 1);
  Values lengths;
  for (size_t k = 0; k < op.output_count(); ++k) {
    lengths.push_back(element(graph, given, static_cast<int64_t>(k)));
    rest = binary(graph, BinaryKind::Sub, rest, lengths.back());
  }
  // The -1 has been subtracted too.
  Value* remainder = binary(graph, BinaryKind::Sub, rest, 1);
  int64_t open_lengths = 0;
  for (Value*& length : lengths) {
    if (const std::optional<int64_t> count = known_integer(length)) {
      require(*count >= -1, "the length ", *count, " is negative");
      open_lengths += *count == -1 ? 1 : 0;
      if (*count == -1) length = remainder;
    } else {
      length = graph.add(Select{}, {binary(graph, BinaryKind::Less, length, 0.0), remainder, length});
    }
  }
  const std::optional<int64_t> left = known_integer(rest);
  require(open_lengths <= 1 && (!left || (open_lengths ? *left >= 1 : *left == 0)),
          "the lengths do not add up to axis ", axis, " of shape ", x->shape);
  split(op, x, axis, lengths);
}

void lower_unpack(Lowering& op) {
  enum { kCount, kAxis };
  Value* x = op.any_input(0);
  const int64_t axis = resolve_axis(op.options(Options::Unpack).integer(kAxis), op.rank(0));
  const auto parts = static_cast<int64_t>(op.output_count());
  require(!conflict(x->shape[axis], parts), "axis ", axis, " of shape ", x->shape, " does not have ", parts, " parts");
  for (int64_t k = 0; k < parts; ++k) {
    // The last part takes all that is left, so that a longer axis fails when it is squeezed.
    Value* part = slice(op.graph, x, axis, k, k + 1 < parts ? k + 1 : INT64_MAX);
    op.set_output_bits(squeeze(op.graph, part, {axis}), k);
  }
}

constexpr OperatorRule kRules[] = {
    {"SLICE", lower_slice},        {"STRIDED_SLICE", lower_strided_slice},
    {"REVERSE_V2", lower_reverse}, {"SPLIT", lower_split},
    {"SPLIT_V", lower_split_v},    {"UNPACK", lower_unpack},
};

}  // namespace

OperatorRules slicing_rules() { return kRules; }

}  // namespace ferrule::tflite
