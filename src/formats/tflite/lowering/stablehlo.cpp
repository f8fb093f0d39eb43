#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "formats/tflite/lowering/window.h"
#include "graph/evaluate.h"

// The StableHLO operators that converters leave in models from JAX and PyTorch, and their relatives.
namespace ferrule::tflite {
namespace {

using enum BinaryKind;

/// A list of the options with `count` entries; all `absent` if it is empty.
Ints list_at(const FlatTable& options, int field, size_t count, int64_t absent) {
  const Ints list = options.list<int64_t>(field);
  require(list.empty() || list.size() == count, "the list ", list, " must have ", count, " entries");
  return list.empty() ? Ints(count, absent) : list;
}

/// Moves the elements `factors` apart along each axis, with `fill` between them.
Term dilated(Term x, const Ints& factors, Term fill) {
  require(factors.size() == x.rank(), "the dilations ", factors, " do not suit shape ", x->shape);
  for (int64_t axis = 0; axis < std::ssize(factors); ++axis) {
    require(factors[axis] > 0, "the dilations ", factors, " must be positive");
    const int64_t gap = factors[axis] - 1;
    if (gap == 0) continue;
    x = x.unsqueeze({axis + 1}).then(Pad{{axis + 1}}, {x.ints({0, gap}), fill});
    x = x.flatten(axis, axis + 2).slice(axis, 0, -gap);
  }
  return x;
}

void lower_dilate(Lowering& op) {
  op.set_output_bits(dilated(op.stored_input(0), op.constant_integers(1, "the dilations"), op.stored_input(2)));
}

void lower_pad(Lowering& op) {
  enum { kBefore, kAfter, kBetween };
  const FlatTable options = op.options(Options::StablehloPad);
  const Term x = op.stored_input(0);
  const auto list = [&](int field) { return x.ints(list_at(options, field, x.rank(), 0)); };
  const Term spread = dilated(x, integers(fold(list(kBetween) + 1.0)), op.stored_input(1));
  const Pad pad{iota(0, std::ssize(x->shape))};
  op.set_output_bits(spread.then(pad, {list(kBefore).concat(0, {list(kAfter)}), op.stored_input(1)}));
}

/// What a subgraph of two numbers does with them.
struct Combination {
  std::string_view name;
  BinaryKind binary;
  ReduceKind reduce;
  ScatterMode scatter;
};

const Combination& combination_of(const SubgraphRecord& body) {
  static constexpr Combination kKnown[] = {
      {"ADD", Add, ReduceKind::Sum, ScatterMode::Add},
      {"STABLEHLO_ADD", Add, ReduceKind::Sum, ScatterMode::Add},
      {"MUL", Mul, ReduceKind::Product, ScatterMode::Mul},
      {"STABLEHLO_MULTIPLY", Mul, ReduceKind::Product, ScatterMode::Mul},
      {"MAXIMUM", Max, ReduceKind::Max, ScatterMode::Max},
      {"STABLEHLO_MAXIMUM", Max, ReduceKind::Max, ScatterMode::Max},
      {"MINIMUM", Min, ReduceKind::Min, ScatterMode::Min},
      {"STABLEHLO_MINIMUM", Min, ReduceKind::Min, ScatterMode::Min},
      {"LOGICAL_OR", Or, ReduceKind::Max, ScatterMode::Max},
      {"LOGICAL_AND", And, ReduceKind::Min, ScatterMode::Min},
  };
  require(body.operators.size() == 1, "the body must be one operator, not ", body.operators.size());
  const OperatorRecord& only = body.operators[0];
  const auto* found = std::ranges::find(kKnown, only.name, &Combination::name);
  require(found != std::end(kKnown) && std::ranges::is_permutation(only.inputs, body.inputs) &&
              only.outputs == body.outputs && !only.options.flag(0),
          "the body, a ", only.name, ", is not supported");
  return *found;
}

/// Input 1 is what each window starts with, and the padding.
void lower_reduce_window(Lowering& op) {
  enum { kKernel, kStrides, kInputDilations, kDilations, kPadding, kBody };
  const FlatTable options = op.options(Options::StablehloReduceWindow);
  const Combination& combination = combination_of(op.scope.import.subgraph(options.integer(kBody)));
  const size_t rank = op.rank(0);
  const Term start = op.real_input(1).reshape(Ints{});
  const Ints kernel = list_at(options, kKernel, rank, 1);
  const Ints pairs = list_at(options, kPadding, 2 * rank, 0);
  Window window{list_at(options, kStrides, rank, 1), list_at(options, kDilations, rank, 1)};
  window.check(rank);

  // Each axis is padded before any is reduced, since padding counts as many times as a window covers it.
  Term x = dilated(op.real_input(0), list_at(options, kInputDilations, rank, 1), start);
  for (int64_t axis = 0; axis < std::ssize(kernel); ++axis) {
    x = x.then(Pad{{axis}}, {x.ints({pairs[2 * axis], pairs[2 * axis + 1]}), start});
  }
  for (int64_t axis = 0; axis < std::ssize(kernel); ++axis) {
    if (kernel[axis] == 1 && window.stride(axis) == 1) continue;
    const Term taps = windows_along(x, axis, window.along(axis, x.dim(axis).number(), kernel[axis]), start);
    x = taps.reduce(combination.reduce, {axis + 1}).squeeze({axis + 1});
  }
  op.set_output(x.binary(combination.binary, start));
}

/// The index of every row of some boxes in `x`: [boxes..., sizes..., axes]. `starts` is [boxes..., rank of x], and a
/// box has `sizes`. A row is the last axes that a box spans whole, bar those up to `last_indexed`.
Term rows_of_boxes(Term x, Term starts, const Dims& sizes, int64_t last_indexed = 0) {
  require(sizes.size() == x.rank() && x.rank() > 0, "a box of ", sizes, " does not suit shape ", x->shape);
  auto axes = std::ssize(sizes);
  while (axes > last_indexed + 1 && sizes[axes - 1] == x.dim(axes - 1)) --axes;
  const Shape counts = to_shape(Dims(sizes.begin(), sizes.begin() + axes));
  const auto boxes = static_cast<int64_t>(starts.rank()) - 1;

  Term rows = starts.slice(-1, 0, axes).unsqueeze(iota(boxes, boxes + axes));
  for (int64_t axis = 0; axis < axes; ++axis) {
    Ints direction(axes, 0);
    direction[axis] = 1;
    rows = rows + x.ints({counts[axis]}).range().with_trailing_axes(axes - axis + 1) * x.ints(direction);
  }
  return rows;
}

/// Moves boxes back as far as they would overhang.
Term clamped(Term starts, Term x, Term sizes) { return starts.binary(Min, x.sizes() - sizes).binary(Max, 0.0); }

/// Inputs: x, the update, and where it starts.
void lower_dynamic_update_slice(Lowering& op) {
  const Term x = op.stored_input(0);
  const Term update = op.stored_input(1);
  if (update->shape == x->shape) return op.set_output_bits(update);
  const Term rows = rows_of_boxes(x, clamped(op.sizes_input(2), x, update.sizes()), update->shape);
  op.set_output_bits(x.then(ScatterNd{}, {rows, update}));
}

/// Input 1 has coordinates along `vector_axis`, for `axes` of input 0. This gives them last, and 0 for the other axes.
Term box_starts(const Lowering& op, int64_t vector_axis, const Ints& axes) {
  Term given = op.term(1).cast(DataType::Int64);
  given = vector_axis == std::ssize(given->shape) ? given.unsqueeze({-1}) : given.move_axis(vector_axis, -1);
  require(!conflict(given.dim(-1), std::ssize(axes)), "indices of shape ", op.input(1)->shape, " do not suit axes ",
          axes);
  Ints sources(op.rank(0), std::ssize(axes));
  for (int64_t k = 0; k < std::ssize(axes); ++k) sources[axes[k]] = k;
  return given.then(Pad{{given.axis(-1)}}, {given.ints({0, 1})}).gather(-1, given.ints(sources));
}

/// The order that moves `axes` of a tensor to the end.
Ints moving_to_end(const Ints& axes, size_t rank) {
  Ints order = iota(0, static_cast<int64_t>(rank));
  const Ints last = resolve_axes(axes, rank);
  std::ranges::stable_partition(order, [&](int64_t axis) { return !contains(last, axis); });
  return order;
}

Ints axes_after(const Ints& axes, size_t offset) {
  Ints moved;
  for (const int64_t axis : axes) moved.push_back(axis + static_cast<int64_t>(offset));
  return moved;
}

void lower_gather(Lowering& op) {
  enum { kBoxAxes, kDroppedAxes, kIndexedAxes, kVectorAxis, kSizes };
  const FlatTable options = op.options(Options::StablehloGather);
  const Term x = op.stored_input(0);
  const auto axes_at = [&](int field) { return resolve_axes(options.list<int64_t>(field), x.rank()); };
  const Ints sizes = list_at(options, kSizes, x.rank(), 0);
  const Term starts =
      clamped(box_starts(op, options.get<int64_t>(kVectorAxis), axes_at(kIndexedAxes)), x, x.ints(sizes));
  Term y = x.then(GatherNd{}, {rows_of_boxes(x, starts, Dims(sizes))});
  y = y.squeeze(axes_after(axes_at(kDroppedAxes), starts.rank() - 1));
  op.set_output_bits(y.transpose(inverse_permutation(moving_to_end(options.list<int64_t>(kBoxAxes), y.rank()))));
}

/// Updates that fall outside are left out.
void lower_scatter(Lowering& op) {
  enum { kSorted, kBoxAxes, kDroppedAxes, kIndexedAxes, kVectorAxis, kUnique, kBody };
  const FlatTable options = op.options(Options::StablehloScatter);
  const SubgraphRecord& body = op.scope.import.subgraph(options.integer(kBody));
  const bool replaces = body.operators.empty() && body.inputs.size() == 2 && body.outputs == Ints{body.inputs[1]};
  const ScatterNd scatter{replaces ? ScatterMode::Replace : combination_of(body).scatter};
  const Term x = op.real_input(0);
  const auto axes_at = [&](int field) { return resolve_axes(options.list<int64_t>(field), x.rank()); };
  const Ints indexed = axes_at(kIndexedAxes);
  const Term starts = box_starts(op, options.get<int64_t>(kVectorAxis), indexed);
  const size_t boxes = starts.rank() - 1;

  Term updates = op.real_input(2);
  updates = updates.transpose(moving_to_end(options.list<int64_t>(kBoxAxes), updates.rank()));
  updates = updates.unsqueeze(axes_after(axes_at(kDroppedAxes), boxes));
  require(updates.rank() == boxes + x.rank(), "updates of shape ", op.input(2)->shape, " do not suit shape ", x->shape);
  const Dims sizes(updates->shape.begin() + boxes, updates->shape.end());
  const Term rows = rows_of_boxes(x, starts, sizes, indexed.empty() ? 0 : std::ranges::max(indexed));

  // One more index along the first axis takes what is left out.
  const Term last = x.sizes(0, rows.dim(-1).number()) - 1.0;
  const Term outside = rows.binary(Min, last - rows).reduce(ReduceKind::Min, {-1}).binary(Less, 0.0);
  const Term spare = x.size(0).concat(0, {last.slice(0, 1, INT64_MAX)});
  const Term y = x.then(Pad{{0}}, {x.ints({0, 1})}).then(scatter, {outside.select(spare, rows), updates});
  op.set_output(y.slice(0, 0, -1));
}

constexpr OperatorRule kRules[] = {
    {"DILATE", lower_dilate},
    {"DYNAMIC_UPDATE_SLICE", lower_dynamic_update_slice},
    {"STABLEHLO_PAD", lower_pad},
    {"STABLEHLO_GATHER", lower_gather},
    {"STABLEHLO_SCATTER", lower_scatter, "replaces, adds, multiplies, or takes a minimum or a maximum"},
    {"STABLEHLO_REDUCE_WINDOW", lower_reduce_window, "sums, products, minima and maxima"},
};

}  // namespace

OperatorRules stablehlo_rules() { return kRules; }

}  // namespace ferrule::tflite
