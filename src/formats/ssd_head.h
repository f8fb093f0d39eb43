#pragma once

#include <array>

#include "ops/term.h"

namespace ferrule {

/// The options of the operator that TFLite and Arm NN call detection post-processing.
struct SsdHead {
  int64_t classes;
  int64_t labels_per_box;
  int64_t most_boxes;
  int64_t most_per_class;
  float score_threshold;
  float overlap_threshold;
  /// Otherwise all classes are suppressed together, by each box's best score.
  bool suppresses_by_class;
  /// What the deltas y, x, height and width are divided by.
  std::array<double, 4> scales;
};

/// Decodes boxes from their anchors, and suppresses them. Gives the boxes, the classes, the scores and their count; the
/// rows past the count are zero.
std::array<Term, 4> ssd_detections(Term deltas, Term scores, Term anchors, const SsdHead& head);

}  // namespace ferrule
