#pragma once

#include <string_view>

#include "ferrule/model.h"
#include "ferrule/tensor.h"
#include "options.h"

namespace ferrule::cli {

/// An image file's bytes as a batch of one for `port`: resized, normalised, and in its layout and type. A free height
/// or width is the image's own.
Tensor image_input(std::string_view bytes, const Port& port, const ImageOptions& options);

}  // namespace ferrule::cli
