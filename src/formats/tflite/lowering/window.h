#pragma once

#include "formats/tflite/lowering.h"
#include "ops/window.h"

namespace ferrule::tflite {

inline Window window_of(bool same_padding, Ints strides, Ints dilations = {}) {
  Window window{.strides = std::move(strides), .dilations = std::move(dilations)};
  window.padding = same_padding ? Padding::SameUpper : Padding::Explicit;
  window.check(window.strides.size());
  return window;
}

/// Every built-in table with a window starts with the padding.
inline bool has_same_padding(const FlatTable& options) {
  enum { kSame, kValid };
  const int padding = options.get<uint8_t>(0);
  require(padding <= kValid, "the padding ", padding, " is unknown");
  return padding == kSame;
}

/// A height and a width. The schema lists the width first.
inline Ints height_and_width(const FlatTable& options, int width_field, int32_t absent = 0) {
  return {options.integer(width_field + 1, absent), options.integer(width_field, absent)};
}

/// An input with `spatial_rank` axes between the batch and the channels.
inline Value* image_input(const Lowering& op, size_t index, size_t spatial_rank = 2) {
  Value* x = op.input(index);
  require(x->rank() == spatial_rank + 2, "input ", index, " has shape ", x->shape, ", but needs ", spatial_rank + 2,
          " axes");
  return x;
}

}  // namespace ferrule::tflite
