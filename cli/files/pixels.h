#pragma once

#include <string_view>

#include "ferrule/tensor.h"

namespace ferrule::cli {

// Pixels are a tensor of shape [height, width, channels], from 0 to 255: uint8, or float32 if the file has 16 bits.

/// 16 bits, as a pixel from 0 to 255.
inline const ElementType kDeepPixel(DataType::UInt16, 255.0F / 65535, 0);

/// Whether the bytes start as a PNG, JPEG or BMP file does.
bool is_image(std::string_view bytes);
/// `channels` is 1 for grey, 3 for RGB or 4 for RGBA, whatever the file holds. The result is upright.
Tensor decode_pixels(std::string_view bytes, int64_t channels);
Tensor resize_pixels(const Tensor& pixels, int64_t height, int64_t width);

}  // namespace ferrule::cli
