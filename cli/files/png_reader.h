#pragma once

#include <string_view>

#include "ferrule/tensor.h"

namespace ferrule::cli {

/// As [height, width, channels] of uint8 or of kDeepPixel. It has 1 to 4 channels, and is not turned.
Tensor decode_png(std::string_view bytes, int64_t most_pixels);

}  // namespace ferrule::cli
