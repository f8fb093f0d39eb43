#include "formats/tflite/lowering/window.h"

#include "ferrule/ops/movement.h"

namespace ferrule::tflite {

Window window_of(bool same_padding, Ints strides, Ints dilations) {
  Window window{.strides = std::move(strides), .dilations = std::move(dilations)};
  window.padding = same_padding ? Padding::SameUpper : Padding::Explicit;
  window.check(window.strides.size());
  return window;
}

bool has_same_padding(const FlatTable& options) {
  enum { kSame, kValid };
  const int padding = options.get<uint8_t>(0);
  require(padding <= kValid, "the padding ", padding, " is unknown");
  return padding == kSame;
}

Ints height_and_width(const FlatTable& options, int width_field, int32_t absent) {
  return {options.integer(width_field + 1, absent), options.integer(width_field, absent)};
}

bool is_same(StructPadding padding) {
  require(padding == StructPadding::Same || padding == StructPadding::Valid, "the padding ", static_cast<int>(padding),
          " is unknown");
  return padding == StructPadding::Same;
}

Value* image_input(const Lowering& op, size_t index, size_t spatial_rank) {
  Value* x = op.input(index);
  require(x->rank() == spatial_rank + 2, "input ", index, " has shape ", x->shape, ", but needs ", spatial_rank + 2,
          " axes");
  return x;
}

Term windows_along(Term x, int64_t axis, const WindowAxis& way, Term fill) {
  const auto multiples = [&](int64_t count, int64_t step) { return x.ints({count}).range() * x.ints({step}); };
  const Term positions = multiples(way.output, way.stride).unsqueeze({1}) + multiples(way.kernel, way.dilation);
  return x.then(Pad{{axis}}, {x.ints({way.pad_begin, way.pad_end}), fill}).gather(axis, positions);
}

}  // namespace ferrule::tflite
