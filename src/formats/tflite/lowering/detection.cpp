#include "ops/detection.h"

#include "formats/tflite/file/flex_map.h"
#include "formats/tflite/lowering.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/selection.h"
#include "ops/suppression.h"

namespace ferrule::tflite {
namespace {

/// Version 5 adds soft suppression, and the scores as an output.
template <int Version>
void lower_non_max_suppression(Lowering& op) {
  enum { kBoxes, kScores, kMostKept, kOverlap, kLeastScore, kSigma };
  const Values others{op.term(kScores).with_rank(3), op.sizes_input(kMostKept), op.input(kLeastScore),
                      op.input(kOverlap), Version == 5 ? op.input(kSigma) : nullptr};
  const Term kept = op.term(kBoxes).with_rank(4).then(NonMaxSuppression{.drops_equal_overlap = true}, others);
  const Term found = kept.binary(BinaryKind::NotEqual, -1.0);
  const auto zero_padded = [&](Term row) { return found.select(row, row.scalar(0)).squeeze({0, 1}); };
  op.set_output(zero_padded(kept));
  if (Version == 5) op.set_output(zero_padded(kept.sibling(1)), 1);
  op.set_output(found.cast(DataType::Int32).reduce(ReduceKind::Sum, {2}).squeeze({0, 1, 2}), Version == 5 ? 2 : 1);
}

/// Lengthens `axis` to `size` with zeros.
Term padded_to(Term x, int64_t axis, int64_t size) {
  const int64_t missing = size - x.dim(axis).number();
  return missing == 0 ? x : x.then(Pad{.axes = {axis}}, {x.ints({0, missing})});
}

/// Suppresses all classes together, by each box's best score. A box that is kept then gets a row for each of its
/// `labels` best classes, but counts once. `scores` is [batch, count, classes].
Detections<Value*> select_by_best_class(Term boxes, Term scores, Selection selection, int64_t labels) {
  Graph& graph = boxes.graph();
  selection.per_class = selection.total;
  Detections<Value*> result =
      select_detections(graph, boxes, scores.reduce(ReduceKind::Max, {2}).move_axis(2, 1), selection);

  const int64_t ranked = std::min(labels, scores.dim(2).number());
  const Term own_scores = scores.then(Gather{.axis = 1, .batch_axes = 1}, {result.indices});
  const Term best = own_scores.then(TopK{.axis = 2}, {scores.ints({ranked})});
  const auto as_rows = [&](Term by_label) {
    const Term found(graph, found_rows(graph, result.found, by_label.cast(DataType::Float32)));
    return padded_to(found, 2, labels).flatten(1, 3);
  };
  result.scores = as_rows(best);
  result.classes = as_rows(best.sibling(1));
  result.boxes = as_rows(Term(graph, result.boxes).unsqueeze({2}).expand(scores.ints({ranked, 4})));
  return result;
}

/// The head of SSD: decodes boxes from their anchors, and suppresses them.
void lower_detection_post_process(Lowering& op) {
  enum { kDeltas, kScores, kAnchors };
  const FlexMap options(op.record.custom_options);
  Graph& graph = op.graph;
  require(op.rank(kDeltas) == 3 && op.rank(kScores) == 3, "the boxes and the scores must have 3 axes");
  const int64_t columns = op.term(kScores).dim(2).number();
  const int64_t classes = options.integer("num_classes");
  require(classes > 0 && (columns == classes || columns - 1 == classes), "num_classes is ", classes, ", but there are ",
          columns, " scores for each box");
  const int64_t labels = options.integer("max_classes_per_detection");
  require(labels > 0, "max_classes_per_detection is ", labels);
  const Selection selection{.total = options.integer("max_detections"),
                            .per_class = options.integer("detections_per_class", 100),
                            .score_threshold = static_cast<float>(options.real("nms_score_threshold")),
                            .overlap_threshold = static_cast<float>(options.real("nms_iou_threshold")),
                            .keeps_equal_score = true};
  const int64_t rows = element_count({selection.total, labels});
  const Term scales(graph, box_constant(graph, {options.real("y_scale"), options.real("x_scale"),
                                                options.real("h_scale"), options.real("w_scale")}));

  // Key points may follow a box's four numbers, and the background's score may precede those of the classes.
  const Term deltas = op.real_input(kDeltas).slice(2, 0, 4) / scales;
  const Term scores = op.term(kScores).slice(2, columns - classes, columns);
  const Term boxes = Term(graph, decode_boxes(graph, deltas, op.input(kAnchors))).unsqueeze({1});
  const Detections<Value*> found = options.integer("use_regular_nms", 0)
                                       ? select_detections(graph, boxes, scores.move_axis(2, 1), selection)
                                       : select_by_best_class(boxes, scores, selection, labels);

  op.set_output(padded_to({graph, found.boxes}, 1, rows), 0);
  op.set_output(padded_to({graph, found.classes}, 1, rows), 1);
  op.set_output(padded_to({graph, found.scores}, 1, rows), 2);
  op.set_output(found.count, 3);
}

constexpr OperatorRule kRules[] = {
    {"NON_MAX_SUPPRESSION_V4", lower_non_max_suppression<4>},
    {"NON_MAX_SUPPRESSION_V5", lower_non_max_suppression<5>},
    {"TFLite_Detection_PostProcess", lower_detection_post_process, "the rows past the count are zero"},
};

}  // namespace

OperatorRules detection_rules() { return kRules; }

}  // namespace ferrule::tflite
