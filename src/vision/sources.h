#pragma once

#include "ferrule/frame.h"
#include "vision/lanes.h"

// The pixel formats. A row of a source gives each pixel as a word that holds its three samples, the first lowest.
namespace ferrule::vision {

/// RGB and BGR, whose channels stay in the frame's order.
struct PackedSource {
  const uint8_t* pixels;
  int64_t stride;

  auto row(int64_t y) const {
    return [first = pixels + y * stride](int64_t x) -> int32_t {
      const uint8_t* pixel = first + 3 * x;
      return pixel[0] | pixel[1] << 8 | pixel[2] << 16;
    };
  }
  static Colours colours(const Colours& samples) { return samples; }
};

/// Gives red, green and blue. The matrix is linear, so it can wait until after the samples are interpolated.
class Nv12Source {
 public:
  /// The frame's defaults must have been filled in.
  explicit Nv12Source(const Frame& frame) : frame_(frame) {
    const bool full = frame.matrix == YuvMatrix::Bt601Full;
    const float red = frame.matrix == YuvMatrix::Bt709 ? 0.2126F : 0.299F;
    const float blue = frame.matrix == YuvMatrix::Bt709 ? 0.0722F : 0.114F;
    const float chroma_gain = full ? 1 : 255.0F / 224;
    black_ = full ? 0 : 16;
    luma_gain_ = full ? 1 : 255.0F / 219;
    red_from_v_ = 2 * (1 - red) * chroma_gain;
    blue_from_u_ = 2 * (1 - blue) * chroma_gain;
    green_from_u_ = -blue_from_u_ * blue / (1 - red - blue);
    green_from_v_ = -red_from_v_ * red / (1 - red - blue);
  }

  auto row(int64_t y) const {
    return [luma = frame_.pixels + y * frame_.stride,
            chroma = frame_.chroma + y / 2 * frame_.chroma_stride](int64_t x) -> int32_t {
      const uint8_t* pair = chroma + (x & ~int64_t{1});
      return luma[x] | (pair[0] | pair[1] << 8) << 8;
    };
  }

  Colours colours(const Colours& samples) const {
    const Floats y = (samples[0] - black_) * luma_gain_;
    const Floats u = samples[1] - 128;
    const Floats v = samples[2] - 128;
    return {clamp(y + red_from_v_ * v, 0, 255), clamp(y + green_from_u_ * u + green_from_v_ * v, 0, 255),
            clamp(y + blue_from_u_ * u, 0, 255)};
  }

 private:
  Frame frame_;
  float black_;
  float luma_gain_;
  float red_from_v_;
  float green_from_u_;
  float green_from_v_;
  float blue_from_u_;
};

}  // namespace ferrule::vision
