#pragma once

#include "base/text.h"
#include "ferrule/vision.h"

namespace ferrule::vision {

/// For a message about outputs that are in no known form.
inline std::string shapes_of(std::span<const Tensor> outputs) {
  std::string shapes;
  for (const Tensor& output : outputs) shapes += text(shapes.empty() ? "" : ", ", output.shape());
  return shapes;
}

}  // namespace ferrule::vision
