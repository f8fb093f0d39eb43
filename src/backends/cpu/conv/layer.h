#pragma once

#include "backends/cpu/elementwise/epilogue.h"
#include "backends/cpu/filters.h"
#include "ops/window.h"

// A layer slides a window over NHWC images, and can compute any band of its output's lines. That is what lets threads
// share one layer, and lets several layers run in turn on a band while it is in the cache.
namespace ferrule::cpu {

/// Convolutions of one spatial axis and matrix products are images too, with one pixel in a line or with one line.
struct Geometry {
  int64_t images;
  WindowAxis y;
  WindowAxis x;
  int64_t in_channels;
  int64_t out_channels;

  /// The input lines that these output lines see, padding included.
  Range seen_by(Range lines) const { return {y.position(lines.begin, 0), y.position(lines.end - 1, y.kernel - 1) + 1}; }
};

/// An axis of `size` with a window of one element.
inline WindowAxis pointwise_axis(int64_t size) { return {size, size, 1, 1, 1, 0, 0}; }

struct Image {
  std::byte* data;
  int64_t pixel_stride;
  int64_t line_stride;
  /// If not 0, only that many lines are kept, in a ring.
  int64_t ring = 0;

  std::byte* line(int64_t y) const { return data + (ring ? y % ring : y) * line_stride; }
  /// How many lines from `y` on follow each other in memory.
  int64_t lines_in_a_row(int64_t y) const { return ring ? ring - y % ring : INT64_MAX; }
};

/// The input zero points that come with a run. Each holds for a number of rows in turn, through all the images.
struct ZeroPoints {
  const std::byte* data = nullptr;
  bool is_signed = false;
  int64_t rows_each = 1;

  int32_t at(int64_t row) const {
    const auto stored = static_cast<uint8_t>(data[row / rows_each]);
    return is_signed ? static_cast<int8_t>(stored) : stored;
  }
};

struct PackedWeights {
  const std::byte* data;
  /// As gemm::Operands::b_end.
  const std::byte* end;
};

/// Some lines and channels of one image.
struct Piece {
  const Call& call;
  const Geometry& geometry;
  /// Null for none.
  const Epilogue::Planned* epilogue;
  PackedWeights packed;
  ZeroPoints zero_points;
  int64_t image;
  Range lines;
  /// Of Layer::parts().
  Range parts;
  Image in;
  Image out;
  std::byte* scratch;

  /// The row of a line's first pixel, among those of all the output's images.
  int64_t row(int64_t line) const { return (image * geometry.y.output + line) * geometry.x.output; }
  /// Applies the epilogue's chain to whole lines that follow each other in memory.
  void apply_epilogue(Range done, Range channels, int64_t size) const {
    if (!epilogue) return;
    epilogue->apply(call, {out.line(done.begin) + channels.begin * size, out.pixel_stride},
                    {row(done.begin), row(done.end)}, channels);
  }
};

class Layer {
 public:
  virtual ~Layer() = default;

  virtual int64_t packed_bytes() const { return 0; }
  /// The temporary memory that `pack` takes, for the layers that can pack in each run.
  virtual int64_t packing_bytes() const { return 0; }
  virtual void pack(const Filters& /*filters*/, std::byte* /*packed*/) const {}
  /// What a dense or a Winograd layer of float32 has packed, to within its rounding, by output channel.
  virtual Tensor recover_weights(const std::byte* /*packed*/) const { return {}; }
  /// The weights of one output channel, exactly, from what a dense layer of float32 with one group has packed.
  virtual void read_filter(const std::byte* /*packed*/, int64_t /*channel*/, float* /*out*/) const {}
  /// As CompiledOp::slow_path; null for none.
  virtual const char* slow_path(const std::byte* /*packed*/) const { return nullptr; }

  /// How many independent parts the output channels come in.
  virtual int64_t parts() const = 0;
  /// Whether every part reads all the input's channels.
  virtual bool parts_share_input() const { return true; }
  /// As for an Operand, of its input and its output.
  virtual bool prefers_skew() const { return false; }
  /// Bands start at multiples of this.
  virtual int64_t line_unit() const { return 1; }
  /// The most lines that are best done at once.
  virtual int64_t band_lines(const Geometry& geometry) const = 0;
  /// A rough cost of one output pixel.
  virtual double cycles_per_pixel(const Geometry& geometry) const = 0;
  virtual int64_t scratch_bytes(const Geometry& geometry, int64_t lines) const = 0;

  /// For work so small that finding the way to the kernel is most of it: a function that runs `piece` with all that
  /// worked out, on a Call's first input and output. Empty if the layer has no such shortcut.
  virtual std::function<void(const Call&)> shortcut(const Piece& /*piece*/) const { return {}; }

  /// The piece's lines follow each other in its output.
  virtual void run(const Piece& piece) const = 0;
};

/// A convolution's sizes that do not depend on its input's.
struct FilterShape {
  int64_t groups;
  /// In each group.
  int64_t inputs;
  int64_t outputs;
  int64_t height;
  int64_t width;
  int64_t y_dilation;
  int64_t x_dilation;
  /// Whether lines have one pixel, so that the taps along y are neighbours.
  bool is_one_column;
};

}  // namespace ferrule::cpu
