#pragma once

#include "results/canvas.h"
#include "results/detector_heads.h"
#include "results/result.h"

namespace ferrule::cli {

/// Best first, in the photo's own pixels.
Detections find_detections(std::span<const Tensor> outputs, const Photo& photo, const DetectionOptions& options);

void add_detections(Result& result, std::span<const Detection> detections, const Labels& labels);
void draw_detections(Canvas& canvas, std::span<const Detection> detections, const Labels& labels);

}  // namespace ferrule::cli
