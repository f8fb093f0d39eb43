#pragma once

#include <array>
#include <vector>

#include "ferrule/builder.h"
#include "ferrule/ops/elementwise.h"

// The stages of object detectors, which add several operators each to a Builder. A box is a row of two corners,
// (x1, y1, x2, y2). Quantised boxes, such as uint16 in eighths of a pixel, are computed with as float32.
namespace ferrule {

/// The default boxes of SSD.
struct PriorBoxes {
  std::vector<float> min_sizes;
  /// One for each of `min_sizes`, or none.
  std::vector<float> max_sizes;
  /// Besides 1; `flip` adds the reciprocals.
  std::vector<float> aspect_ratios;
  bool flip = true;
  bool clip = false;
  std::array<double, 4> variances{1, 1, 1, 1};
  /// The pixels from one cell to the next; 0 spreads the cells over the image.
  float step_x = 0;
  float step_y = 0;
  /// Where a box's centre lies within its cell.
  float offset = 0.5F;
};

struct ImageSize {
  int64_t height;
  int64_t width;
};

/// [2, count, 4]: the boxes of each cell in turn, as fractions of the image, and then their variances.
FERRULE_API Tensor prior_boxes(const PriorBoxes& priors, ImageSize cells, ImageSize image);

/// The box regression of Faster R-CNN, in which a box includes its last row and column of pixels.
struct BoxTransform {
  float image_width = 0;
  float image_height = 0;
  /// The boxes and the image's size are this many times those of the original image.
  float scale = 1;
  /// Whether the results are scaled again, or left in the original image's pixels.
  bool apply_scale = false;
  /// What the deltas are divided by.
  std::array<double, 4> weights{1, 1, 1, 1};
  /// Whether a result's far corner is its last pixel, or the one after.
  bool inclusive_results = true;
  /// log(1000 / 16), the customary bound.
  float max_log_growth = 4.1351666F;
};

/// From boxes [count, 4] and deltas [count, classes * 4], boxes [count, classes * 4] that are clipped to the image and
/// have the type of the given ones.
FERRULE_API Builder::Value transform_boxes(Builder& builder, const Builder::Value& boxes, const Builder::Value& deltas,
                                           const BoxTransform& transform);

/// The limits of NonMaxSuppression, and one on all the classes together.
struct Selection {
  int64_t total = 0;
  int64_t per_class = 0;
  int64_t candidates = 0;
  float score_threshold = -kInfinity;
  float overlap_threshold = 0;
  float sigma = 0;
  bool keeps_equal_score = false;
  bool linear_decay = false;
  /// Whether a box includes its last row and column of pixels, which adds 1 to its sides.
  bool inclusive_boxes = false;
};

/// Each image's detections, best first. The rows past its count are zero.
struct Detections {
  Builder::Value boxes;    ///< [batch, total, 4], in the type of the given boxes.
  Builder::Value scores;   ///< float32 [batch, total]
  Builder::Value classes;  ///< int64 [batch, total]
  Builder::Value indices;  ///< int64 [batch, total]: which of the given boxes each is.
  Builder::Value count;    ///< int64 [batch]
  Builder::Value found;    ///< bool [batch, total]: whether the row is a detection.
};

/// From corners [batch, 1 or classes, count, 4] and scores [batch, classes, count].
FERRULE_API Detections select_detections(Builder& builder, const Builder::Value& boxes, const Builder::Value& scores,
                                         const Selection& selection);

/// What a detector's four numbers do to a prior box, once they are multiplied by its variances.
enum class BoxCode : uint8_t {
  /// Two shift its centre, in units of its size, and two are logarithms of its growth.
  CenterSize,
  /// They are added to its corners.
  Corner,
  /// The same, in units of its size.
  CornerSize,
};

struct DetectionOutput {
  Selection selection;
  /// The class that is never detected, or -1.
  int64_t background = 0;
  BoxCode code = BoxCode::CenterSize;
};

/// The head of SSD. Inputs: deltas [batch, 1 or classes, count, 4], scores [batch, classes, count], and `priors` as
/// from prior_boxes.
FERRULE_API Detections detection_output(Builder& builder, const Builder::Value& deltas, const Builder::Value& scores,
                                        const Builder::Value& priors, const DetectionOutput& head);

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
FERRULE_API Detections generate_proposals(Builder& builder, const Builder::Value& scores, const Builder::Value& deltas,
                                          const Builder::Value& anchors, const Proposals& proposals,
                                          const ElementType& box_type = DataType::Float32);

}  // namespace ferrule
