#include "inputs/image_input.h"

#include <cmath>

#include "conversion.h"
#include "files/pixels.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

struct ImageLayout {
  int64_t height;
  int64_t width;
  int64_t channels;
  bool channels_first;
};

bool is_channel_count(int64_t size) { return size == 1 || size == 3 || size == 4; }
bool admits_one(const Axis& axis) { return axis.size == 1 || axis.size == Axis::kFree; }

/// Neither format says which axis is which, but only the channels are ever as few as 1, 3 or 4.
ImageLayout layout_of(const Port& port) {
  const size_t rank = port.shape ? port.shape->size() : 0;
  if (rank == 3 || (rank == 4 && admits_one(port.shape->front()))) {
    const Axis* axes = &port.shape->back() - 2;
    const bool first = is_channel_count(axes[0].size);
    const bool last = is_channel_count(axes[2].size);
    if (last && (!first || axes[2].size == 3)) return {axes[0].size, axes[1].size, axes[2].size, false};
    if (first) return {axes[1].size, axes[2].size, axes[0].size, true};
    if (rank == 3 && admits_one(axes[0])) return {axes[1].size, axes[2].size, 1, true};  // A batch of grey images.
  }
  fail("input '{}' is {}, which is not the shape of one image; --shape can fix free sizes", printable(port.name),
       describe(port));
}

std::vector<float> per_channel(const std::vector<float>& given, float fallback, size_t channels, const char* option) {
  for (const float number : given) {
    if (!std::isfinite(number)) fail("{} must be finite", option);
  }
  if (given.size() == channels) return given;
  if (given.size() > 1) fail("{} has {} numbers, but the input has {} channel(s)", option, given.size(), channels);
  std::vector<float> repeated(channels, given.empty() ? fallback : given[0]);
  return repeated;
}

Tensor normalized(const Tensor& pixels, const ImageOptions& options, float default_mean) {
  const auto channels = static_cast<size_t>(pixels.shape()[2]);
  const std::vector<float> mean = per_channel(options.mean, default_mean, channels, "--mean");
  const std::vector<float> deviation = per_channel(options.deviation, 1, channels, "--std");
  for (const float divisor : deviation) {
    if (divisor == 0) fail("--std must not be zero");
  }
  Tensor reals = converted(pixels, DataType::Float32);
  float* const end = reals.data<float>() + reals.size();
  for (auto* pixel = reals.data<float>(); pixel != end; pixel += channels) {
    if (options.bgr && channels >= 3) std::swap(pixel[0], pixel[2]);
    for (size_t c = 0; c < channels; ++c) pixel[c] = (pixel[c] - mean[c]) / deviation[c];
  }
  return reals;
}

}  // namespace

Tensor image_input(std::string_view bytes, const Port& port, const ImageOptions& options) {
  const ImageLayout layout = layout_of(port);
  Tensor pixels = decode_pixels(bytes, layout.channels);
  pixels = resize_pixels(pixels, layout.height == Axis::kFree ? pixels.shape()[0] : layout.height,
                         layout.width == Axis::kFree ? pixels.shape()[1] : layout.width);

  // An 8-bit input was calibrated on pixels, so unless told otherwise they span its stored range as they are.
  const DataType stored = port.type.data_type();
  const bool raw = bit_width(stored) == 8 && options.mean.empty() && options.deviation.empty();
  Tensor image = normalized(pixels, options, raw && stored == DataType::Int8 ? 128 : 0);

  if (layout.channels_first) image = image.permute(Shape{2, 0, 1});
  Shape shape = image.shape();
  if (port.shape->size() == 4) shape.insert(0, 1);
  return converted(image.broadcast(shape), raw ? stored : port.type);
}

}  // namespace ferrule::cli
