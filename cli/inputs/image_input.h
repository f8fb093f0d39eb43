#pragma once

#include "ferrule/vision.h"
#include "options.h"

namespace ferrule::cli {

/// An image as a model takes it, and what is needed to map the model's results back.
struct Photo {
  /// A batch of one: resized, normalised, and in the port's layout and type.
  Tensor input;
  /// Upright, at the file's own size.
  Tensor pixels;
  Framing framing;
};

/// 1, 3 or 4. Fails if the port is not for one image.
int64_t channels_of(const Port& port);
/// `pixels` have that many channels. A free height or width of the port is the image's own.
Photo image_input(const Tensor& pixels, const Port& port, const ImageOptions& options);

}  // namespace ferrule::cli
