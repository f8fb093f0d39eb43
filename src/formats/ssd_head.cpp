#include "formats/ssd_head.h"

#include <algorithm>

#include "base/fail.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/selection.h"
#include "ops/detection.h"

namespace ferrule {
namespace {

/// Lengthens `axis` to `size` with zeros.
Term padded_to(Term x, int64_t axis, int64_t size) {
  const int64_t missing = size - x.dim(axis).number();
  return missing == 0 ? x : x.then(Pad{.axes = {axis}}, {x.ints({0, missing})});
}

/// Suppresses all classes together, by each box's best score. A box that is kept then gets a row for each of its
/// `labels` best classes, but counts once. `scores` is [batch, count, classes].
DetectedValues select_by_best_class(Term boxes, Term scores, Selection selection, int64_t labels) {
  Graph& graph = boxes.graph();
  selection.per_class = selection.total;
  DetectedValues result =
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

}  // namespace

std::array<Term, 4> ssd_detections(Term deltas, Term scores, Term anchors, const SsdHead& head) {
  Graph& graph = deltas.graph();
  require(deltas.rank() == 3 && scores.rank() == 3, "the boxes and the scores must have 3 axes");
  const int64_t columns = scores.dim(2).number();
  require(head.classes > 0 && (columns == head.classes || columns - 1 == head.classes), "num_classes is ", head.classes,
          ", but there are ", columns, " scores for each box");
  require(head.labels_per_box > 0, "max_classes_per_detection is ", head.labels_per_box);
  const Selection selection{.total = head.most_boxes,
                            .per_class = head.most_per_class,
                            .score_threshold = head.score_threshold,
                            .overlap_threshold = head.overlap_threshold,
                            .keeps_equal_score = true};
  const int64_t rows = element_count({head.most_boxes, head.labels_per_box});
  const auto [y, x, height, width] = head.scales;

  // Key points may follow a box's four numbers, and the background's score may precede those of the classes.
  deltas = deltas.slice(2, 0, 4) / Term(graph, box_constant(graph, {y, x, height, width}));
  scores = scores.slice(2, columns - head.classes, columns);
  const Term boxes = Term(graph, decode_boxes(graph, deltas, anchors)).unsqueeze({1});
  const DetectedValues found = head.suppresses_by_class
                                   ? select_detections(graph, boxes, scores.move_axis(2, 1), selection)
                                   : select_by_best_class(boxes, scores, selection, head.labels_per_box);
  const auto all_rows = [&](Value* some) { return padded_to({graph, some}, 1, rows); };
  return {all_rows(found.boxes), all_rows(found.classes), all_rows(found.scores), Term(graph, found.count)};
}

}  // namespace ferrule
