#pragma once

#include <string_view>

#include "ferrule/tensor.h"

namespace ferrule::cli {

/// As uint8 [height, width, 3], or with one channel if `is_grey` and the file has no ink colours. It is not turned.
Tensor decode_jpeg(std::string_view bytes, bool is_grey, int64_t most_pixels);

}  // namespace ferrule::cli
