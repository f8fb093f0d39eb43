#pragma once

#include "formats/armnn/lowering.h"
#include "ops/window.h"

// Descriptors list the spatial axes from the last to the first: width, height, and depth if there is one.
namespace ferrule::armnn {

/// One number for each spatial axis, in every `step`th field from `first` on.
inline Ints spatial_numbers(const FlatTable& descriptor, int first, int rank, uint32_t absent = 0, int step = 1) {
  Ints numbers;
  for (int axis = rank - 1; axis >= 0; --axis) numbers.push_back(descriptor.get<uint32_t>(first + axis * step, absent));
  return numbers;
}

/// The padding is a pair of fields for each axis.
inline Window window_at(const FlatTable& descriptor, int padding, int strides, int rank) {
  return {.strides = spatial_numbers(descriptor, strides, rank),
          .pads_begin = spatial_numbers(descriptor, padding, rank, 0, 2),
          .pads_end = spatial_numbers(descriptor, padding + 1, rank, 0, 2)};
}

}  // namespace ferrule::armnn
