#pragma once

#include <span>

#include "inputs/image_input.h"
#include "results/classes.h"

namespace ferrule::cli {

struct Detection {
  Box box;
  size_t index;
  float score;
};

struct Detections {
  std::vector<Detection> found;
  ClassCount classes;
};

struct DetectionOptions {
  /// The score that a detection must exceed.
  float threshold = 0.5F;
  /// Of two boxes of a class whose intersection over union exceeds this, only the better is kept.
  float overlap = 0.45F;
};

/// Tells from a model's outputs which of the usual kinds of detector it is, and decodes them. The boxes are in
/// fractions of the model's input. Fails if it is none of those.
Detections decode_head(std::span<const Tensor> outputs, const Photo& photo, const DetectionOptions& options);

}  // namespace ferrule::cli
