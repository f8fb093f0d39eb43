#pragma once

#include <array>

#include "ops/compose.h"

// Compositions for the geometry of boxes. A box is a row of 4: two corners (x1, y1, x2, y2), or if it is "centred"
// (x, y, width, height). Quantised boxes, such as uint16 in eighths of a pixel, are computed with as float32.
namespace ferrule {

/// A float32 constant that broadcasts against boxes.
Value* box_constant(Graph& graph, const std::array<double, 4>& numbers);

/// These and decode_boxes serve (y, x, ...) order just as well.
Value* centered_boxes(Graph& graph, Value* corners);
Value* corner_boxes(Graph& graph, Value* centered);

/// Applies a detector's `deltas` to centred `anchors`, and gives corners. The first two deltas shift the centre, in
/// units of the anchor's size; the last two are logarithms of its growth.
Value* decode_boxes(Graph& graph, Value* deltas, Value* anchors, float max_log_growth = kInfinity);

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
Value* transform_boxes(Graph& graph, Value* boxes, Value* deltas, const BoxTransform& transform);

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
Tensor prior_boxes(const PriorBoxes& priors, ImageSize cells, ImageSize image);

}  // namespace ferrule
