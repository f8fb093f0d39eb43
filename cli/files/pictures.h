#pragma once

#include <array>
#include <span>
#include <string>

#include "ferrule/tensor.h"

namespace ferrule::cli {

using Color = std::array<uint8_t, 3>;

bool names_png(const std::string& path);
/// Whether the path ends in .png, .jpg or .jpeg.
bool names_picture(const std::string& path);
/// Writes contiguous uint8 [height, width, 3] as JPEG if the path says so, and else as PNG.
void write_picture(const std::string& path, const Tensor& pixels);
/// Writes contiguous uint8 [height, width] as a PNG file with a palette: a program reads numbers, and a person sees
/// colours.
void write_indexed_png(const std::string& path, const Tensor& indices, std::span<const Color> palette);

}  // namespace ferrule::cli
