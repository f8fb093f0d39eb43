#pragma once

#include <string_view>

#include "ferrule/tensor.h"

namespace ferrule::cli {

// Pixels are a tensor of shape [height, width, channels], from 0 to 255: uint8, or float32 if the file has 16 bits.

/// 16 bits, as a pixel from 0 to 255.
inline const ElementType kDeepPixel(DataType::UInt16, 255.0F / 65535, 0);

/// A header can claim any size. This is more than a camera gives.
inline constexpr int64_t kMostPixels = 1 << 29;
void check_pixel_count(int64_t height, int64_t width, int64_t most);

/// `channels` is 1 for grey, 3 for RGB or 4 for RGBA, whatever the file holds. The result is upright.
Tensor decode_pixels(std::string_view bytes, int64_t channels, int64_t most_pixels = kMostPixels);
/// The same conversion, from uint8 or kDeepPixel with 1 to 4 channels.
Tensor with_channels(const Tensor& pixels, int64_t channels);
Tensor resize_pixels(const Tensor& pixels, int64_t height, int64_t width);

}  // namespace ferrule::cli
