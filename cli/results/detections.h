#pragma once

#include "results/canvas.h"
#include "results/result.h"

namespace ferrule::cli {

void add_detections(Result& result, std::span<const Detection> detections, const Labels& labels);
void draw_detections(Canvas& canvas, std::span<const Detection> detections, const Labels& labels);

}  // namespace ferrule::cli
