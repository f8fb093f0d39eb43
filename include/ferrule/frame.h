#pragma once

#include <array>
#include <cstdint>

#include "ferrule/tensor.h"

namespace ferrule {

/// `Nv12` is a plane of luma, and a plane of interleaved U and V at half the width and height, rounded up.
enum class PixelFormat : uint8_t { Rgb, Bgr, Nv12 };
/// What the bytes of NV12 mean. The first two have luma from 16 to 235, and `Bt601Full`, JPEG's, from 0 to 255.
enum class YuvMatrix : uint8_t { Bt601, Bt709, Bt601Full };

/// A picture in the caller's memory, with 8 bits for each sample.
struct Frame {
  PixelFormat format = PixelFormat::Rgb;
  int32_t width = 0;
  int32_t height = 0;
  const uint8_t* pixels = nullptr;
  /// The bytes from one row to the next; 0 if the rows have no padding.
  int64_t stride = 0;

  /// For NV12. By default the second plane follows the first, with the same stride, or one more if that is odd.
  const uint8_t* chroma = nullptr;
  int64_t chroma_stride = 0;
  YuvMatrix matrix = YuvMatrix::Bt601;
};

/// The two letterboxes keep the frame's proportions, and pad the rest of the input.
enum class Fit : uint8_t { Stretch, Letterbox, LetterboxTopLeft };

struct FrameOptions {
  Fit fit = Fit::Stretch;
  /// Whether the model takes blue, green, red.
  bool bgr = false;
  /// The model gets `(pixel - mean) / deviation`, for pixels from 0 to 255, in its own order of channels.
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {1, 1, 1};
  /// The grey of a letterbox's padding, as a pixel.
  uint8_t padding = 0;
};

/// The part of the input that the frame fills, in the input's pixels. It maps detections back to the frame.
struct Placement {
  int32_t left = 0;
  int32_t top = 0;
  int32_t width = 0;
  int32_t height = 0;
};

/// Resizes a frame bilinearly, normalises it, and writes it to `input`, with no allocation.
///
/// `input` is [height, width, 3] or [3, height, width], perhaps after a batch axis of 1, and has any strides. It holds
/// float32, or 8- or 16-bit integers, which are quantised if its type says so and otherwise rounded.
FERRULE_API Placement convert_frame(const Frame& frame, const Tensor& input, const FrameOptions& options = {});

}  // namespace ferrule
