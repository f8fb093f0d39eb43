#pragma once

#include <span>
#include <vector>

#include "ferrule/backend.h"

// Calculations that a back end should take from the engine, since a second one might round differently.
namespace ferrule::backend {

/// A window's way along one spatial axis. Tap `t` of output `o` reads input `o * stride + t * dilation - pad_begin`.
/// In a ConvTranspose, tap `t` of input `i` adds to output `i * stride + t * dilation - pad_begin`.
struct Slide {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};
/// Of a Conv, a ConvTranspose or a Pool whose sizes are known.
FERRULE_API std::vector<Slide> slides(const Node& node);

/// For each output position along `axis`: `width` input positions and their weights. Position -1 is the value to pad
/// or extrapolate with.
struct Taps {
  size_t axis = 0;
  int64_t width = 1;
  std::vector<int64_t> positions;
  std::vector<double> weights;
};
/// For each of the axes of a Resize or a Pad whose sizes are known.
FERRULE_API std::vector<Taps> taps(const Node& node);

/// The kinds of convolution and matrix product in docs/quantization.md.
enum class Arithmetic : uint8_t { Real, Integer, Requantized };
/// Of a Conv, a ConvTranspose or a MatMul.
FERRULE_API Arithmetic arithmetic(const Node& node);

/// For each output channel: `clamp(round_even(float(sum + bias) * multiplier) + zero_point)`.
struct Requantization {
  std::vector<int64_t> bias;
  std::vector<float> multipliers;
};
/// Of a `Requantized` product whose channels are known, and whose bias is a constant or absent.
FERRULE_API Requantization requantization(const Node& node);

/// Memory that is in use from one step to another, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first_step = 0;
  size_t last_step = 0;
};
struct Arena {
  size_t bytes = 0;
  /// One for each block, and a multiple of 64.
  std::vector<size_t> offsets;
};
/// Places blocks so that those in use at the same time do not overlap.
FERRULE_API Arena lay_out(std::span<const Lifetime> blocks);

}  // namespace ferrule::backend
