#pragma once

#include "ops/boxes.h"

// The last stages of object detectors, composed from NonMaxSuppression, TopK and Gather.
namespace ferrule {

/// The limits of NonMaxSuppression, and one on all the classes together.
struct Selection {
  int64_t total = 0;
  int64_t per_class = 0;
  int64_t candidates = 0;
  float score_threshold = -kInfinity;
  float overlap_threshold = 0;
  float sigma = 0;
  bool keeps_equal_score = false;
  /// Whether a box includes its last row and column of pixels, which adds 1 to its sides.
  bool inclusive_boxes = false;
};

/// Each image's detections, best first. The rows past its count are zero.
struct Detections {
  Value* boxes;    ///< [batch, total, 4], in the type of the given boxes.
  Value* scores;   ///< float32 [batch, total]
  Value* classes;  ///< int64 [batch, total]
  Value* indices;  ///< int64 [batch, total]: which of the given boxes each is.
  Value* count;    ///< int64 [batch]
  Value* found;    ///< bool [batch, total]: whether the row is a detection.
};

/// From corners [batch, 1 or classes, count, 4] and scores [batch, classes, count].
Detections select_detections(Graph& graph, Value* boxes, Value* scores, const Selection& selection);

/// `rows` [batch, total, ...] with zeros wherever `found` [batch, total] is false.
Value* found_rows(Graph& graph, Value* found, Value* rows);

/// The head of SSD. Inputs: deltas [batch, 1 or classes, count, 4], scores [batch, classes, count], and `priors` as
/// from prior_boxes. A `background` class of -1 means none.
Detections detection_output(Graph& graph, Value* deltas, Value* scores, Value* priors, int64_t background,
                            const Selection& selection);

/// The region proposal stage of Faster R-CNN.
struct Proposals {
  BoxTransform transform;
  /// The pixels from one cell to the next.
  float stride = 16;
  /// Boxes with a shorter side, in the original image's pixels, are dropped.
  float min_size = 16;
  int64_t candidates = 6000;
  int64_t total = 300;
  float overlap_threshold = 0.7F;
};

/// For one image. Inputs: scores [height, width, anchors], deltas [height, width, anchors * 4], and the corners of the
/// first cell's anchors [anchors, 4]. The boxes come out as `box_type`.
Detections generate_proposals(Graph& graph, Value* scores, Value* deltas, Value* anchors, const Proposals& proposals,
                              const ElementType& box_type = DataType::Float32);

}  // namespace ferrule
