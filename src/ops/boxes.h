#pragma once

#include <array>

#include "ferrule/detection.h"
#include "ops/compose.h"

// Compositions for the geometry of boxes, as ferrule/detection.h describes them. A "centred" box is
// (x, y, width, height).
namespace ferrule {

/// A float32 constant that broadcasts against boxes.
Value* box_constant(Graph& graph, const std::array<double, 4>& numbers);

/// These and decode_boxes serve (y, x, ...) order just as well.
Value* centered_boxes(Graph& graph, Value* corners);
Value* corner_boxes(Graph& graph, Value* centered);

/// Applies a detector's `deltas` to centred `anchors`, and gives corners. The first two deltas shift the centre, in
/// units of the anchor's size; the last two are logarithms of its growth.
Value* decode_boxes(Graph& graph, Value* deltas, Value* anchors, float max_log_growth = kInfinity);

Value* transform_boxes(Graph& graph, Value* boxes, Value* deltas, const BoxTransform& transform);

}  // namespace ferrule
