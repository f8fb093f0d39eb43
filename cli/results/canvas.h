#pragma once

#include <string>

#include "files/pictures.h"
#include "inputs/image_input.h"

namespace ferrule::cli {

/// Bright, and far from those of the classes next to it.
Color color_of_class(size_t index);

/// A copy of a photo to draw on. Whatever falls outside it is left out.
class Canvas {
 public:
  explicit Canvas(const Photo& photo);

  /// Mixes `share` of the colour into a pixel.
  void tint(int64_t x, int64_t y, Color color, float share);
  void outline(const BoundingBox& box, Color color);
  /// In black on the colour, at the top of the box. Letters outside ASCII become question marks.
  void caption(const BoundingBox& box, std::string text, Color color);

  void save(const std::string& path) const { write_picture(path, pixels_); }

 private:
  void fill(const BoundingBox& box, Color color);
  double height() const { return static_cast<double>(pixels_.shape()[0]); }
  double width() const { return static_cast<double>(pixels_.shape()[1]); }

  Tensor pixels_;
  /// The width of a line, which grows with the photo.
  double pen_;
};

}  // namespace ferrule::cli
