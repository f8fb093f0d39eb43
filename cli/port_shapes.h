#pragma once

#include <optional>

#include "ferrule/model.h"
#include "terminal/describe.h"

namespace ferrule::cli {

/// With 1 for each free size. Fails if the rank is unknown.
inline Shape smallest_shape(const Port& port) {
  if (!port.shape) fail("input '{}' has no known rank: give a file or --shape", port.name);
  Shape shape;
  for (const Axis& axis : *port.shape) shape.push_back(axis.size == Axis::kFree ? 1 : axis.size);
  return shape;
}

/// None if a size is free.
inline std::optional<Shape> fixed_shape(const Port& port) {
  if (!port.shape) return std::nullopt;
  Shape shape;
  for (const Axis& axis : *port.shape) {
    if (axis.size == Axis::kFree) return std::nullopt;
    shape.push_back(axis.size);
  }
  return shape;
}

}  // namespace ferrule::cli
