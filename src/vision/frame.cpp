#include "ferrule/frame.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/fail.h"
#include "base/float_mode.h"
#include "tensor/types.h"
#include "vision/sources.h"

namespace ferrule {
namespace vision {
namespace {

/// The columns whose taps are kept on the stack at once.
constexpr int kTile = 512;

/// Turns colours into an input's elements, and stores them.
template <class Element>
class Writer {
 public:
  /// `image` is [height, width, 3]. `reversed` says that the source's channels are in the opposite order.
  Writer(const Tensor& image, const FrameOptions& options, bool reversed)
      : row_stride_(image.strides()[0]), step_(image.strides()[1]) {
    for (int from = 0; from < 3; ++from) {
      const int to = reversed ? 2 - from : from;
      const double gain = 1.0 / options.deviation[to] / scale_of(image.type());
      channels_[from] = {image.data<Element>() + to * image.strides()[2], options.mean[to], static_cast<float>(gain)};
    }
    zero_point_ = static_cast<float>(zero_point_of(image.type()));
  }

  /// Stores the first `count` lanes, from column `x` on.
  void store(int64_t y, int64_t x, const Colours& colours, int count) const {
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c) {
      const auto elements = encoded((colours[c] - channels_[c].mean) * channels_[c].gain);
      Element* first = channels_[c].first + y * row_stride_ + x * step_;
      if (count < kLanes) {
        for (int k = 0; k < count; ++k) first[k * step_] = static_cast<Element>(elements[k]);
      } else if (std::is_same_v<Element, float> && step_ == 1) {
        std::memcpy(first, &elements, sizeof elements);
      } else {
#pragma GCC unroll 4
        for (int k = 0; k < kLanes; ++k) first[k * step_] = static_cast<Element>(elements[k]);
      }
    }
  }

  void fill(int64_t y, int64_t begin, int64_t end, float grey) const {
    for (int64_t x = begin; x < end; x += kLanes) {
      store(y, x, {splat(grey), splat(grey), splat(grey)}, static_cast<int>(std::min<int64_t>(kLanes, end - x)));
    }
  }

 private:
  auto encoded(Floats values) const {
    if constexpr (std::is_same_v<Element, float>) {
      return values;
    } else {
      using Limits = std::numeric_limits<Element>;
      return round_to_words(clamp(values, Limits::min() - zero_point_, Limits::max() - zero_point_)) +
             static_cast<int32_t>(zero_point_);
    }
  }

  struct Channel {
    Element* first;
    float mean;
    float gain;
  };
  std::array<Channel, 3> channels_;
  int64_t row_stride_;
  int64_t step_;
  float zero_point_;
};

/// The two pixels that an output position lies between, with pixels' centres at the halves.
struct Tap {
  int32_t before;
  int32_t after;
  float share;
};

Tap tap_at(int64_t position, int32_t outputs, int32_t inputs) {
  const double place = std::clamp((static_cast<double>(position) + 0.5) * inputs / outputs - 0.5, 0.0, inputs - 1.0);
  const auto before = static_cast<int32_t>(place);
  return {before, std::min(before + 1, inputs - 1), static_cast<float>(place - before)};
}

/// Four output pixels along one row of the source.
template <class Row>
[[gnu::always_inline]] inline Colours sample_row(const Row& row, const Tap* taps, Floats shares) {
  const Words left{row(taps[0].before), row(taps[1].before), row(taps[2].before), row(taps[3].before)};
  const Words right{row(taps[0].after), row(taps[1].after), row(taps[2].after), row(taps[3].after)};
  const auto channel = [&](int shift) {
    return mix(__builtin_convertvector(left >> shift & 255, Floats),
               __builtin_convertvector(right >> shift & 255, Floats), shares);
  };
  return {channel(0), channel(8), channel(16)};
}

template <class Source, class Element>
void resize(const Frame& frame, const Source source, const Writer<Element> writer, const Placement& place) {
  std::array<Tap, kTile> columns;
  for (int64_t start = 0; start < place.width; start += kTile) {
    const auto count = static_cast<int>(std::min<int64_t>(kTile, place.width - start));
    // Spare lanes repeat the frame's last column.
    for (int k = 0; k < std::min(count + kLanes, kTile); ++k) columns[k] = tap_at(start + k, place.width, frame.width);
    for (int32_t y = 0; y < place.height; ++y) {
      const Tap rows = tap_at(y, place.height, frame.height);
      const auto upper_row = source.row(rows.before);
      const auto lower_row = source.row(rows.after);
      const Floats down = splat(rows.share);
      for (int x = 0; x < count; x += kLanes) {
        const Tap* taps = &columns[x];
        const Floats across{taps[0].share, taps[1].share, taps[2].share, taps[3].share};
        const Colours upper = sample_row(upper_row, taps, across);
        const Colours lower = sample_row(lower_row, taps, across);
        const Colours samples{mix(upper[0], lower[0], down), mix(upper[1], lower[1], down),
                              mix(upper[2], lower[2], down)};
        writer.store(place.top + y, place.left + start + x, source.colours(samples), std::min(kLanes, count - x));
      }
    }
  }
}

template <class Element>
Placement convert(const Frame& frame, const Tensor& image, const FrameOptions& options, const Placement& place) {
  const Writer<Element> writer(image, options, (frame.format == PixelFormat::Bgr) != options.bgr);
  const int64_t width = image.shape()[1];
  for (int64_t y = 0; y < image.shape()[0]; ++y) {
    const bool shows_frame = y >= place.top && y < place.top + place.height;
    writer.fill(y, 0, shows_frame ? place.left : width, options.padding);
    if (shows_frame) writer.fill(y, place.left + place.width, width, options.padding);
  }
  if (frame.format == PixelFormat::Nv12) {
    resize(frame, Nv12Source(frame), writer, place);
  } else {
    resize(frame, PackedSource{frame.pixels, frame.stride}, writer, place);
  }
  return place;
}

Frame with_defaults(Frame frame) {
  require(frame.pixels && frame.width > 0 && frame.height > 0, "the frame has no pixels");
  const int64_t row_bytes = int64_t{frame.width} * (frame.format == PixelFormat::Nv12 ? 1 : 3);
  if (frame.stride == 0) frame.stride = row_bytes;
  require(std::abs(frame.stride) >= row_bytes, "a stride of ", frame.stride, " bytes is less than a row of ",
          row_bytes);
  if (frame.format != PixelFormat::Nv12) return frame;

  require(frame.chroma || frame.stride > 0, "an NV12 frame with a negative stride must give its chroma plane");
  if (!frame.chroma) frame.chroma = frame.pixels + frame.height * frame.stride;
  if (frame.chroma_stride == 0) frame.chroma_stride = frame.stride + frame.stride % 2;
  require(std::abs(frame.chroma_stride) >= row_bytes + row_bytes % 2, "a chroma stride of ", frame.chroma_stride,
          " bytes is less than a row of ", row_bytes + row_bytes % 2);
  return frame;
}

/// The input as [height, width, 3].
Tensor channels_last(const Tensor& input) {
  Shape shape = input.shape();
  Shape strides = input.strides();
  if (shape.size() == 4 && shape[0] == 1) {
    shape.erase(0);
    strides.erase(0);
  }
  require(input.storage() && shape.size() == 3 && (shape[0] == 3 || shape[2] == 3) && input.size() > 0 &&
              input.size() <= INT32_MAX,
          "a frame needs an input of one image with 3 channels, not of shape ", input.shape());
  const Tensor image = input.as_strided(shape, strides, input.offset());
  return shape[2] == 3 ? image : image.permute(Shape{1, 2, 0});
}

Placement placement_of(const Frame& frame, int32_t width, int32_t height, Fit fit) {
  if (fit == Fit::Stretch) return {0, 0, width, height};
  const double scale = std::min(static_cast<double>(width) / frame.width, static_cast<double>(height) / frame.height);
  const auto scaled = [&](int32_t size) { return std::max(static_cast<int32_t>(std::lround(size * scale)), 1); };
  Placement place{0, 0, scaled(frame.width), scaled(frame.height)};
  if (fit == Fit::Letterbox)
    place = {(width - place.width) / 2, (height - place.height) / 2, place.width, place.height};
  return place;
}

}  // namespace
}  // namespace vision

Placement convert_frame(const Frame& frame, const Tensor& input, const FrameOptions& options) {
  using namespace vision;
  const FloatMode mode;
  for (size_t c = 0; c < 3; ++c) {
    require(std::isfinite(options.mean[c]) && std::isnormal(options.deviation[c]), "cannot normalise by the mean ",
            options.mean, " and the deviation ", options.deviation);
  }
  require(is_uniform(input.type()), "a frame cannot fill an input that has more than one scale");
  const Frame source = with_defaults(frame);
  const Tensor image = channels_last(input);
  const Placement place =
      placement_of(source, static_cast<int32_t>(image.shape()[1]), static_cast<int32_t>(image.shape()[0]), options.fit);
  switch (input.data_type()) {
    case DataType::Float32: return convert<float>(source, image, options, place);
    case DataType::Int8: return convert<int8_t>(source, image, options, place);
    case DataType::UInt8: return convert<uint8_t>(source, image, options, place);
    case DataType::Int16: return convert<int16_t>(source, image, options, place);
    case DataType::UInt16: return convert<uint16_t>(source, image, options, place);
    default: fail("a frame can fill float32, or 8- or 16-bit integers, but not ", input.type());
  }
}

}  // namespace ferrule
