#pragma once

#include <string_view>

#include "options.h"

namespace ferrule::cli {

/// In pixels, from the top left corner of a picture.
struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
};

/// An image as a model takes it, and what is needed to map the model's results back.
struct Photo {
  /// A batch of one: resized, normalised, and in the port's layout and type.
  Tensor input;
  bool channels_first = false;
  int64_t input_height = 0;
  int64_t input_width = 0;

  /// Upright, at the file's own size.
  Tensor pixels;
  /// What the input shows of them. A letterbox reaches beyond them.
  Box window;

  int64_t height() const { return pixels.shape()[0]; }
  int64_t width() const { return pixels.shape()[1]; }
};

/// A free height or width of the port is the image's own.
Photo image_input(std::string_view bytes, const Port& port, const ImageOptions& options);

}  // namespace ferrule::cli
