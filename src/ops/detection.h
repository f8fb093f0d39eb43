#pragma once

#include "ops/boxes.h"

// The last stages of object detectors, composed from NonMaxSuppression, TopK and Gather. ferrule/detection.h
// describes them.
namespace ferrule {

/// Detections, within a graph.
struct DetectedValues {
  Value* boxes;
  Value* scores;
  Value* classes;
  Value* indices;
  Value* count;
  Value* found;
};

DetectedValues select_detections(Graph& graph, Value* boxes, Value* scores, const Selection& selection);

/// `rows` [batch, total, ...] with zeros wherever `found` [batch, total] is false.
Value* found_rows(Graph& graph, Value* found, Value* rows);

DetectedValues detection_output(Graph& graph, Value* deltas, Value* scores, Value* priors, const DetectionOutput& head);

DetectedValues generate_proposals(Graph& graph, Value* scores, Value* deltas, Value* anchors,
                                  const Proposals& proposals, const ElementType& box_type = DataType::Float32);

}  // namespace ferrule
