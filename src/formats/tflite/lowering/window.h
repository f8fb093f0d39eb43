#pragma once

#include "formats/tflite/lowering.h"
#include "ops/window.h"

// What the lowerings of operators with a sliding window share.
namespace ferrule::tflite {

Window window_of(bool same_padding, Ints strides, Ints dilations = {});

/// Every built-in table with a window starts with the padding.
bool has_same_padding(const FlatTable& options);
/// A height and a width. The schema lists the width first.
Ints height_and_width(const FlatTable& options, int width_field, int32_t absent = 0);

/// MediaPipe's first custom operators store their options as a struct of TFLite's C interface.
template <class Struct>
Struct struct_options(const Lowering& op) {
  Struct options{};
  require(op.record.custom_options.size() >= sizeof options, "the custom options are too short");
  std::memcpy(&options, op.record.custom_options.data(), sizeof options);
  return options;
}
enum class StructPadding : int32_t { Same = 1, Valid = 2 };
bool is_same(StructPadding padding);

/// An input with `spatial_rank` axes between the batch and the channels.
Value* image_input(const Lowering& op, size_t index, size_t spatial_rank = 2);

/// `x` with two axes in the place of `axis`: the places of the window, and its taps. The padding is `fill`.
Term windows_along(Term x, int64_t axis, const WindowAxis& way, Term fill);

}  // namespace ferrule::tflite
