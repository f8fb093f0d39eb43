#pragma once

#include <string_view>

#include "ferrule/tensor.h"

namespace ferrule::cli {

// Pixels are a uint8 tensor of shape [height, width, channels].

/// Whether the bytes start as a PNG, JPEG or BMP file does.
bool is_image(std::string_view bytes);
/// `channels` is 1 for grey, 3 for RGB or 4 for RGBA, whatever the file holds.
Tensor decode_pixels(std::string_view bytes, int64_t channels);
Tensor resize_pixels(const Tensor& pixels, int64_t height, int64_t width);

}  // namespace ferrule::cli
