#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

/// For each image and class, keeps the boxes in order of score, except those that overlap a kept one.
///
/// Inputs: boxes [batch, 1 or classes, count, 4], each as two opposite corners; scores [batch, classes, count]; the
/// number k to keep at most; and three real numbers: the score that a box must exceed, the intersection over union that
/// it must not exceed, and optionally sigma. If that is positive, a smaller overlap u still scales a box's score by
/// exp(-u * u / (2 * sigma)), which is soft suppression.
///
/// Outputs, both [batch, classes, k]: the int64 indices of the kept boxes and then -1; their float32 scores and then
/// minus infinity. Of equal scores, the lower index comes first.
struct NonMaxSuppression {
  /// If positive, only this many of the best boxes take part.
  int64_t candidates = 0;
  /// What becomes of a box that meets a threshold exactly.
  bool keeps_equal_score = false;
  bool drops_equal_overlap = false;
  /// Whether too large an overlap u scales a box's score by 1 - u, instead of dropping the box.
  bool linear_decay = false;
  FERRULE_OP(NonMaxSuppression, candidates, keeps_equal_score, drops_equal_overlap, linear_decay);

  enum Input : size_t { kBoxes, kScores, kMostKept, kScoreThreshold, kOverlapThreshold, kSigma };
};

}  // namespace ferrule
