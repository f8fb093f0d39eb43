#include "ferrule/ops/indexing.h"
#include "ferrule/ops/selection.h"
#include "formats/onnx/operators.h"
#include "ops/compositions.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

using enum BinaryKind;

Term lower_gather(Lowering& node) { return node.input(0).gather(node.integer("axis", 0), node.input(1)); }

Term lower_gather_elements(Lowering& node) {
  const Term x = node.input(0);
  return x.then(GatherElements{x.axis(node.integer("axis", 0))}, {node.input(1)});
}

Term lower_gather_nd(Lowering& node) {
  return node.input(0).then(GatherNd{node.integer("batch_dims", 0)}, {node.input(1)});
}

/// `make_op(mode)` gives the IR's operator.
template <class MakeOp>
Term scatter(Lowering& node, MakeOp make_op) {
  using Mode = ScatterMode;
  const Term x = node.input(0);
  const Term indices = node.input(1);
  const Term updates = node.input(2);
  if (node.string("reduction", "") != "mean") {
    const auto mode = node.choice<Mode>(
        "reduction",
        {{"none", Mode::Replace}, {"add", Mode::Add}, {"mul", Mode::Mul}, {"min", Mode::Min}, {"max", Mode::Max}});
    return x.then(make_op(mode), {indices, updates});
  }
  // The mean includes the element that was there. Its sum may not fit the elements' own type.
  const bool rounds_down = !is_real(x.type());
  const DataType wide = !rounds_down                   ? DataType::Float64
                        : x.type() == DataType::UInt64 ? DataType::UInt64
                                                       : DataType::Int64;
  const Term sums = x.cast(wide).then(make_op(Mode::Add), {indices, updates.cast(wide)});
  const Term one = node.scalar(wide, 1);
  const Term counts = one.expand(x.sizes()).then(make_op(Mode::Add), {indices, one.expand(updates.sizes())});
  return sums.binary(rounds_down ? FloorDiv : Div, counts).cast(x.type());
}

Term lower_scatter_elements(Lowering& node) {
  const int64_t axis = node.input(0).axis(node.integer("axis", 0));
  return scatter(node, [&](ScatterMode mode) { return ScatterElements{axis, mode}; });
}

Term lower_scatter_nd(Lowering& node) {
  return scatter(node, [](ScatterMode mode) { return ScatterNd{mode}; });
}

Term lower_tensor_scatter(Lowering& node) {
  const Term cache = node.input(0);
  const Term update = node.input(1);
  const int64_t axis = cache.axis(node.integer("axis", -2));
  require(axis > 0, "axis 0 is the batch");
  Term positions = update.size(axis).range().unsqueeze({0});
  if (node.has_input(2)) positions = positions + node.input(2).unsqueeze({1});
  if (node.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    positions = positions.binary(Mod, cache.size(axis));
  }
  const Term indices = positions.unsqueeze(iota(1, axis)).with_trailing_axes(cache.rank()).expand(update.sizes());
  return cache.then(ScatterElements{axis}, {indices, update});
}

Term lower_reverse_sequence(Lowering& node) {
  const Term x = node.input(0);
  const int64_t time = node.integer("time_axis", 0);
  const int64_t batch = node.integer("batch_axis", 1);
  require((time == 0 && batch == 1) || (time == 1 && batch == 0), "the time and batch axes must be 0 and 1");
  return reverse_sequence(x, node.input(1), time, batch);
}

Term lower_one_hot(Lowering& node) {
  const Term indices = node.input(0).cast(DataType::Int64).unsqueeze({node.integer("axis", -1)});
  const Term depth = node.input(1).cast(DataType::Int64).reshape(Ints{});
  const Term positions = depth.range().with_trailing_axes(indices.rank() - indices.axis(node.integer("axis", -1)));
  const Term hot = indices.binary(Less, 0).select(indices + depth, indices).binary(Equal, positions);
  return hot.select(node.input(2).slice(0, 1, 2), node.input(2).slice(0, 0, 1));
}

Term lower_trilu(Lowering& node) {
  const Term x = node.input(0);
  const Term k = (node.has_input(1) ? node.input(1) : node.ints({0})).reshape(Ints{});
  const Term kept = node.flag("upper", true) ? k.binary(LessEqual, diagonals(x)) : diagonals(x).binary(LessEqual, k);
  return kept.select(x, x.scalar(0));
}

Term lower_eye_like(Lowering& node) {
  const Term x = node.input(0);
  require(x.rank() == 2, "shape ", x->shape, " is not that of a matrix");
  const Term ones = diagonals(x).binary(Equal, node.ints({node.integer("k", 0)}));
  return ones.cast(node.data_type("dtype", x.type().data_type()));
}

Term lower_non_zero(Lowering& node) { return non_zero(node.input(0)).transpose({1, 0}); }

/// Input 0 and the attribute axis; without that, the input is flattened.
std::pair<Term, int64_t> input_along_axis(Lowering& node) {
  const Term x = node.input(0);
  if (node.has("axis")) return {x, x.axis(node.integer("axis"))};
  return {x.flatten(0, std::ssize(x->shape)), 0};
}

Term lower_compress(Lowering& node) {
  const auto [x, axis] = input_along_axis(node);
  return x.gather(axis, non_zero(node.input(1)).squeeze({1}));
}

Term lower_unique(Lowering& node) {
  const auto [x, axis] = input_along_axis(node);
  const Term found = x.move_axis(axis, 0).then(Unique{node.flag("sorted", true)});
  const Term indices = first(found.sibling(3), found);
  node.set_output(1, indices);
  node.set_output(2, found.sibling(1));
  node.set_output(3, first(found.sibling(3), found.sibling(2)));
  return x.gather(axis, indices);
}

Term lower_top_k(Lowering& node) {
  const Term x = node.input(0);
  node.ignore("sorted");  // Any order will do for an unsorted result.
  const Term k = node.opset < 10 ? node.ints({node.integer("k")}) : node.input(1);
  const Term values = x.then(TopK{x.axis(node.integer("axis", -1)), node.flag("largest", true)}, {k});
  node.set_output(1, values.sibling(1));
  return values;
}

constexpr Operator kOperators[] = {
    {"Compress", lower_compress},
    {"EyeLike", lower_eye_like},
    {"Gather", lower_gather},
    {"GatherElements", lower_gather_elements},
    {"GatherND", lower_gather_nd},
    {"NonZero", lower_non_zero},
    {"OneHot", lower_one_hot},
    {"ReverseSequence", lower_reverse_sequence},
    {"Scatter", lower_scatter_elements},
    {"ScatterElements", lower_scatter_elements},
    {"ScatterND", lower_scatter_nd},
    {"TensorScatter", lower_tensor_scatter},
    {"TopK", lower_top_k},
    {"Trilu", lower_trilu},
    {"Unique", lower_unique},
    {"com.microsoft.GatherND", lower_gather_nd},
    {"com.microsoft.Trilu", lower_trilu},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kOperators; }

}  // namespace ferrule::onnx
