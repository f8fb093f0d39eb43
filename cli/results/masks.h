#pragma once

#include "results/canvas.h"
#include "results/result.h"

namespace ferrule::cli {

/// Each class's share of the pixels.
void add_mask(Result& result, const Mask& mask, const Labels& labels);
/// Class 0 is the background, and stays clear.
void draw_mask(Canvas& canvas, const Mask& mask);
void save_mask(const std::string& path, const Mask& mask);

}  // namespace ferrule::cli
