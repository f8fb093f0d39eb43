#include "inputs/image_input.h"

#include <algorithm>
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
  Tensor reals(DataType::Float32, pixels.shape());
  copy(pixels, reals);
  float* const end = reals.data<float>() + reals.size();
  for (auto* pixel = reals.data<float>(); pixel != end; pixel += channels) {
    if (options.bgr && channels >= 3) std::swap(pixel[0], pixel[2]);
    for (size_t c = 0; c < channels; ++c) pixel[c] = (pixel[c] - mean[c]) / deviation[c];
  }
  return reals;
}

struct Fitted {
  Tensor pixels;
  BoundingBox window;
};

int64_t scaled(int64_t size, double scale, int64_t most) {
  return std::clamp<int64_t>(std::llround(static_cast<double>(size) * scale), 1, std::max<int64_t>(most, 1));
}

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

BoundingBox box_at(int64_t left, int64_t top, int64_t width, int64_t height, double across = 1, double down = 1) {
  return {static_cast<double>(left) * across, static_cast<double>(top) * down,
          static_cast<double>(left + width) * across, static_cast<double>(top + height) * down};
}

Fitted cropped(const Tensor& pixels, int64_t height, int64_t width, double share) {
  const double scale = share * std::min(ratio(pixels.shape()[0], height), ratio(pixels.shape()[1], width));
  const int64_t rows = scaled(height, scale, pixels.shape()[0]);
  const int64_t columns = scaled(width, scale, pixels.shape()[1]);
  const int64_t top = (pixels.shape()[0] - rows) / 2;
  const int64_t left = (pixels.shape()[1] - columns) / 2;
  return {resize_pixels(pixels.slice(0, top, rows).slice(1, left, columns), height, width),
          box_at(left, top, columns, rows)};
}

Fitted letterboxed(const Tensor& pixels, int64_t height, int64_t width, int padding) {
  const double scale = std::min(ratio(height, pixels.shape()[0]), ratio(width, pixels.shape()[1]));
  const int64_t rows = scaled(pixels.shape()[0], scale, height);
  const int64_t columns = scaled(pixels.shape()[1], scale, width);
  const int64_t top = (height - rows) / 2;
  const int64_t left = (width - columns) / 2;
  const Tensor whole = filled(pixels.type(), {height, width, pixels.shape()[2]}, padding);
  copy(resize_pixels(pixels, rows, columns), whole.slice(0, top, rows).slice(1, left, columns));
  return {whole, box_at(-left, -top, width, height, ratio(pixels.shape()[1], columns), ratio(pixels.shape()[0], rows))};
}

Fitted fitted(const Tensor& pixels, int64_t height, int64_t width, const ImageOptions& options) {
  if (height == 0 || width == 0) fail("cannot resize an image to {}x{}", height, width);
  if (options.letterbox && options.crop > 0) fail("give --letterbox or --crop, not both");
  if (options.letterbox) return letterboxed(pixels, height, width, options.padding);
  if (options.crop > 0) return cropped(pixels, height, width, options.crop);
  return {resize_pixels(pixels, height, width), box_at(0, 0, pixels.shape()[1], pixels.shape()[0])};
}

}  // namespace

int64_t channels_of(const Port& port) { return layout_of(port).channels; }

Photo image_input(const Tensor& pixels, const Port& port, const ImageOptions& options) {
  const ImageLayout layout = layout_of(port);
  const int64_t height = layout.height == Axis::kFree ? pixels.shape()[0] : layout.height;
  const int64_t width = layout.width == Axis::kFree ? pixels.shape()[1] : layout.width;
  const Fitted fit = fitted(pixels, height, width, options);

  // An 8-bit input was calibrated on pixels, so unless told otherwise they span its stored range as they are.
  const DataType stored = port.type.data_type();
  const bool as_given = options.mean.empty() && options.deviation.empty();
  const bool raw = as_given && bit_width(stored) == 8;
  Tensor image = normalized(fit.pixels, options, raw && stored == DataType::Int8 ? 128 : 0);
  if (raw) std::for_each_n(image.data<float>(), image.size(), [](float& pixel) { pixel = std::round(pixel); });
  if (as_given && port.type == DataType::UInt16) image = converted(image, kDeepPixel).reinterpret(stored);

  if (layout.channels_first) image = image.permute(Shape{2, 0, 1});
  Shape shape = image.shape();
  if (port.shape->size() == 4) shape.insert(0, 1);
  return {converted(image.broadcast(shape), raw ? stored : port.type),
          pixels,
          {pixels.shape()[1], pixels.shape()[0], width, height, layout.channels_first, fit.window}};
}

}  // namespace ferrule::cli
