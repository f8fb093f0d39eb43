#include "ferrule/ops/indexing.h"

#include <limits>

#include "ferrule/ops/movement.h"
#include "ferrule/ops/selection.h"
#include "formats/tflite/lowering/product.h"
#include "ops/compositions.h"

// Operators that read or write at given indices, and those that find indices.
namespace ferrule::tflite {
namespace {

using enum BinaryKind;

void lower_gather(Lowering& op) {
  enum { kAxis, kBatchAxes };
  const FlatTable options = op.options(Options::Gather);
  const int64_t batch_axes = options.integer(kBatchAxes);
  const Gather gather{resolve_axis(options.integer(kAxis), op.rank(0)),
                      batch_axes < 0 ? batch_axes + static_cast<int64_t>(op.rank(1)) : batch_axes};
  Value* rows = op.graph.add(gather, {op.any_input(0), op.input(1)});
  // Rows of 4-bit numbers come out wider.
  if (rows->type.data_type() == op.output_type().data_type()) {
    op.set_output_bits(rows);
  } else {
    op.set_output(rows);
  }
}

void lower_gather_nd(Lowering& op) { op.set_output_bits(op.term(0).then(GatherNd{}, {op.input(1)})); }

/// Only the rows that are read get dequantised.
void lower_embedding_lookup(Lowering& op) {
  if (!is_float(op.output_type().data_type())) return op.set_output_bits(op.term(1).gather(0, op.term(0)));
  require(is_real(op.input(1)->type), "the table, ", op.input(1)->type, ", must be a float or have scales");
  op.set_output(op.compute(Gather{}, {with_true_sign(op.graph, op.input(1)), op.input(0)}));
}

void lower_reverse_sequence(Lowering& op) {
  enum { kTimeAxis, kBatchAxis };
  const FlatTable options = op.options(Options::ReverseSequence);
  const Ints axes = resolve_axes(Ints{options.integer(kTimeAxis), options.integer(kBatchAxis)}, op.rank(0));
  op.set_output_bits(reverse_sequence(op.term(0), op.sizes_input(1), axes[0], axes[1]));
}

/// Inputs: the indices, the depth, and the values for on and off. A negative index turns nothing on.
void lower_one_hot(Lowering& op) {
  enum { kAxis };
  const int64_t axis = resolve_axis(op.options(Options::OneHot).integer(kAxis), op.rank(0) + 1);
  const Term indices = op.term(0).cast(DataType::Int64).unsqueeze({axis});
  const Term positions = op.sizes_input(1).range().with_trailing_axes(indices.rank() - axis);
  const auto value = [&](size_t index) { return op.stored_input(index).reshape(Ints{}); };
  op.set_output_bits(indices.binary(Equal, positions).select(value(2), value(3)));
}

/// Inputs: the indices, the updates, and the shape of the zeros that they are added to.
void lower_scatter_nd(Lowering& op) {
  const Term updates = op.stored_input(1);
  const ScatterNd scatter{updates.type() == DataType::Bool ? ScatterMode::Max : ScatterMode::Add};
  op.set_output_bits(updates.scalar(0).expand(op.sizes_input(2)).then(scatter, {op.input(0), updates}));
}

/// Inputs: the indices, the output's shape, the values or one for them all, and the value elsewhere.
void lower_sparse_to_dense(Lowering& op) {
  const Term indices = op.term(0).with_trailing_axes(2);
  const Term background = op.stored_input(3).reshape(Ints{}).expand(op.sizes_input(1));
  op.set_output_bits(background.then(ScatterNd{}, {indices, op.stored_input(2).expand(indices.size(0))}));
}

/// Combines the rows of input 0 that have the same number in input 1. Rows with a negative one are left out.
void reduce_segments(Lowering& op, ScatterMode mode, Term count) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  double start = mode == ScatterMode::Mul ? 1 : 0;
  if (mode == ScatterMode::Min) start = kLargest;
  if (mode == ScatterMode::Max) start = -kLargest;

  const Term x = op.real_input(0);
  const Term segments = op.term(1).cast(DataType::Int64).unsqueeze({-1});
  const Term row_shape = x.sizes(static_cast<int64_t>(op.rank(1)), INT64_MAX);
  // One row more takes what is left out.
  const Term rows = x.scalar(start).expand((count + 1.0).concat(0, {row_shape}));
  const Term targets = segments.binary(Less, 0.0).select(count, segments);
  op.set_output(first(count, rows.then(ScatterNd{mode}, {targets, x})));
}

void lower_segment_sum(Lowering& op) {
  reduce_segments(op, ScatterMode::Add, op.sizes_input(1).reduce(ReduceKind::Max, {0}).binary(Max, -1.0) + 1.0);
}

template <ScatterMode Mode>
void lower_unsorted_segments(Lowering& op) {
  reduce_segments(op, Mode, op.sizes_input(2));
}

void lower_matrix_diag(Lowering& op) {
  const Term values = op.stored_input(0);
  const Term positions = values.size(-1).range();
  const Term on_diagonal = positions.unsqueeze({1}).binary(Equal, positions);
  op.set_output_bits(on_diagonal.select(values.unsqueeze({-1}), values.scalar(0)));
}

void lower_matrix_set_diag(Lowering& op) {
  const Term x = op.stored_input(0);
  const Term values = op.stored_input(1);
  const Term widths = x.ints({0}).concat(0, {x.size(-2) - values.size(-1)});
  const Term for_each_row = values.then(Pad{{values.axis(-1)}}, {widths}).unsqueeze({-1});
  op.set_output_bits(diagonals(x).binary(Equal, 0.0).select(for_each_row, x));
}

void lower_top_k(Lowering& op) {
  const Term x = op.term(0);
  const Term values = x.then(TopK{x.axis(-1)}, {op.sizes_input(1)});
  op.set_output_bits(values, 0);
  op.set_output(values.sibling(1), 1);
}

void lower_unique(Lowering& op) {
  require(op.rank(0) == 1, "shape ", op.input(0)->shape, " is not that of a vector");
  const Term firsts = op.term(0).then(Unique{.sorted = false});
  op.set_output_bits(op.term(0).gather(0, first(firsts.sibling(3), firsts)), 0);
  op.set_output(firsts.sibling(1), 1);
}

constexpr OperatorRule kRules[] = {
    {"GATHER", lower_gather, "no strings"},
    {"GATHER_ND", lower_gather_nd, "no strings"},
    {"EMBEDDING_LOOKUP", lower_embedding_lookup},
    {"REVERSE_SEQUENCE", lower_reverse_sequence},
    {"ONE_HOT", lower_one_hot},
    {"SCATTER_ND", lower_scatter_nd},
    {"SPARSE_TO_DENSE", lower_sparse_to_dense},
    {"SEGMENT_SUM", lower_segment_sum},
    {"UNSORTED_SEGMENT_SUM", lower_unsorted_segments<ScatterMode::Add>},
    {"UNSORTED_SEGMENT_PROD", lower_unsorted_segments<ScatterMode::Mul>},
    {"UNSORTED_SEGMENT_MIN", lower_unsorted_segments<ScatterMode::Min>},
    {"UNSORTED_SEGMENT_MAX", lower_unsorted_segments<ScatterMode::Max>},
    {"MATRIX_DIAG", lower_matrix_diag},
    {"MATRIX_SET_DIAG", lower_matrix_set_diag},
    {"TOPK_V2", lower_top_k},
    {"UNIQUE", lower_unique},
    {"WHERE", [](Lowering& op) { op.set_output(non_zero(op.stored_input(0))); }},
};

}  // namespace

OperatorRules indexing_rules() { return kRules; }

}  // namespace ferrule::tflite
