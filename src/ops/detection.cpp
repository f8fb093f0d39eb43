#include "ops/detection.h"

#include "base/arithmetic.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "ferrule/ops/selection.h"
#include "ferrule/ops/suppression.h"
#include "ops/operands.h"
#include "ops/reduction.h"

namespace ferrule {
namespace {

/// From [batch, classes, n, ...] and positions [batch, total] that count through both of the middle axes.
Value* pick(Graph& graph, Value* by_class, Value* positions) {
  return graph.add(Gather{.axis = 1, .batch_axes = 1}, {graph.add(Flatten{1, 3}, {by_class}), positions});
}

/// No threshold lets the scores through that `keep` rules out.
Value* masked_scores(Graph& graph, Value* keep, Value* scores) {
  return graph.add(Select{},
                   {keep, cast(graph, scores, DataType::Float32), scalar(graph, DataType::Float32, -kInfinity)});
}

/// [height * width * anchors, 4]: the anchors, moved to each cell.
Value* anchors_of_cells(Graph& graph, Value* anchors, ImageSize cells, double stride) {
  Reals shifts;
  for_each_index({cells.height, cells.width}, [&](const Shape& cell) {
    const double x = static_cast<double>(cell[1]) * stride;
    const double y = static_cast<double>(cell[0]) * stride;
    shifts.insert(shifts.end(), {x, y, x, y});
  });
  Value* by_cell = graph.constant(tensor_of_reals(DataType::Float32, {cells.height * cells.width, 1, 4}, shifts));
  return reshape(graph, binary(graph, BinaryKind::Add, by_cell, anchors), {-1, 4});
}

Value* decode_priors(Graph& graph, Value* deltas, Value* priors, BoxCode code) {
  Value* centered = centered_boxes(graph, priors);
  if (code == BoxCode::CenterSize) return decode_boxes(graph, deltas, centered);
  if (code == BoxCode::CornerSize) {
    Value* sizes = slice(graph, centered, -1, 2, 4);
    deltas = binary(graph, BinaryKind::Mul, deltas, graph.add(Concat{2}, {sizes, sizes}));
  }
  return binary(graph, BinaryKind::Add, deltas, priors);
}

}  // namespace

Value* found_rows(Graph& graph, Value* found, Value* rows) {
  Value* mask = unsqueeze(graph, found, iota(2, static_cast<int64_t>(rows->rank())));
  return graph.add(Select{}, {mask, rows, scalar(graph, rows->type, 0)});
}

DetectedValues select_detections(Graph& graph, Value* boxes, Value* scores, const Selection& selection) {
  require(selection.total > 0 && selection.per_class > 0, "cannot keep ", selection.total, " detections, and ",
          selection.per_class, " of each class");
  const int64_t per_class = std::min(selection.per_class, selection.total);
  const auto real = [&](float number) { return scalar(graph, DataType::Float32, number); };
  const auto integer = [&](int64_t number) { return int_vector(graph, {number}); };
  Value* outlines =
      selection.inclusive_boxes ? binary(graph, BinaryKind::Add, box_constant(graph, {0, 0, 1, 1}), boxes) : boxes;
  const Node* kept = graph.add_node(NonMaxSuppression{.candidates = selection.candidates,
                                                      .keeps_equal_score = selection.keeps_equal_score,
                                                      .linear_decay = selection.linear_decay},
                                    {outlines, scores, integer(per_class), real(selection.score_threshold),
                                     real(selection.overlap_threshold), real(selection.sigma)});

  // Empty classes at the end make sure that there are `total` rows to choose from.
  const int64_t classes = scores->shape[1].number();
  const int64_t missing = std::max<int64_t>(ceil_div(selection.total, per_class) - classes, 0);
  const auto padded = [&](Value* rows, double filler) {
    if (missing == 0) return rows;
    return graph.add(Pad{.axes = {1}}, {rows, int_vector(graph, {0, missing}), scalar(graph, rows->type, filler)});
  };
  Value* all_scores = graph.add(Flatten{1, 3}, {padded(kept->output(1), -kInfinity)});
  const Node* best = graph.add_node(TopK{.axis = 1}, {all_scores, integer(selection.total)});
  Value* indices = pick(graph, padded(kept->output(0), -1), best->output(1));

  DetectedValues result{};
  result.found = binary(graph, BinaryKind::NotEqual, indices, -1.0);
  result.scores = found_rows(graph, result.found, best->output(0));
  result.classes = found_rows(graph, result.found, binary(graph, BinaryKind::Div, best->output(1), integer(per_class)));
  result.indices = found_rows(graph, result.found, indices);
  Value* box_rows = result.indices;
  if (boxes->shape[1].number() > 1) {
    Value* first_of_class = binary(graph, BinaryKind::Mul, result.classes, sizes_of(graph, boxes, 2, 3));
    box_rows = binary(graph, BinaryKind::Add, first_of_class, box_rows);
  }
  result.boxes = found_rows(graph, result.found, pick(graph, boxes, box_rows));
  result.count =
      squeeze(graph, graph.add(Reduce{ReduceKind::Sum, {1}}, {cast(graph, result.found, DataType::Int64)}), {1});
  return result;
}

DetectedValues detection_output(Graph& graph, Value* deltas, Value* scores, Value* priors,
                                const DetectionOutput& head) {
  require(scores->rank() == 3, "the scores must have 3 axes, not shape ", scores->shape);
  Value* scaled = binary(graph, BinaryKind::Mul, cast(graph, deltas, DataType::Float32), slice(graph, priors, 0, 1, 2));
  Value* boxes = decode_priors(graph, scaled, slice(graph, priors, 0, 0, 1), head.code);
  Value* classes = unsqueeze(graph, int_vector(graph, iota(0, scores->shape[1].number())), {1});
  Value* foreground = binary(graph, BinaryKind::NotEqual, classes, int_vector(graph, {head.background}));
  return select_detections(graph, boxes, masked_scores(graph, foreground, scores), head.selection);
}

DetectedValues generate_proposals(Graph& graph, Value* scores, Value* deltas, Value* anchors,
                                  const Proposals& proposals, const ElementType& box_type) {
  require(scores->rank() == 3, "the scores must have 3 axes, not shape ", scores->shape);
  const ImageSize cells{scores->shape[0].number(), scores->shape[1].number()};
  // The anchors are in the pixels of the scaled image, and so are the proposals.
  BoxTransform transform = proposals.transform;
  transform.scale = 1;
  Value* boxes = transform_boxes(graph, anchors_of_cells(graph, anchors, cells, proposals.stride),
                                 reshape(graph, deltas, {-1, 4}), transform);

  const Node* best = graph.add_node(
      TopK{},
      {reshape(graph, scores, {-1}), int_vector(graph, {std::min(proposals.candidates, boxes->shape[0].number())})});
  boxes = graph.add(Gather{}, {boxes, best->output(1)});
  Value* spans = slice(graph, centered_boxes(graph, boxes), 1, 2, 4);
  Value* shorter_span = squeeze(graph, graph.add(Reduce{ReduceKind::Min, {1}}, {spans}), {1});
  Value* least_span = scalar(graph, DataType::Float32, proposals.min_size * proposals.transform.scale - 1);
  Value* large_enough = binary(graph, BinaryKind::LessEqual, least_span, shorter_span);

  DetectedValues result = select_detections(graph, with_rank(graph, boxes, 4),
                                            with_rank(graph, masked_scores(graph, large_enough, best->output(0)), 3),
                                            {.total = proposals.total,
                                             .per_class = proposals.total,
                                             .overlap_threshold = proposals.overlap_threshold,
                                             .inclusive_boxes = true});
  result.boxes = cast(graph, result.boxes, box_type);
  result.indices = found_rows(graph, result.found, graph.add(Gather{}, {best->output(1), result.indices}));
  return result;
}

}  // namespace ferrule
