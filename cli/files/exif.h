#pragma once

#include <string_view>

#include "ferrule/tensor.h"

namespace ferrule::cli {

/// A view of the pixels that were decoded from a JPEG or PNG `file`, turned and mirrored as its EXIF data says.
Tensor upright(const Tensor& pixels, std::string_view file);

}  // namespace ferrule::cli
