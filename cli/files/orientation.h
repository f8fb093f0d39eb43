#pragma once

#include <string_view>

#include "ferrule/tensor.h"

// A camera stores its pixels as the sensor gave them, with a number that says how it was held: from 1, upright, to 8.
namespace ferrule::cli {

/// From the EXIF data in a JPEG, PNG or WebP file. As in any viewer, damaged data counts as none.
int exif_orientation(std::string_view file);
/// A view of the pixels, turned and mirrored.
Tensor upright(const Tensor& pixels, int orientation);

}  // namespace ferrule::cli
