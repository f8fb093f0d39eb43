#include <cmath>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/sliding_layer.h"

namespace ferrule::cpu {
namespace {

class PoolLayer final : public SlidingLayer {
 public:
  PoolLayer(const Kernels& kernels, const Pool& pool, const ElementType& input, int64_t channels,
            const ElementType& output, const OutputStage& output_stage)
      : SlidingLayer(kernels, input, zero_point_of(input), channels, output_stage),
        widest_(kernels),
        kind_(pool.kind),
        count_padding_(pool.count_padding),
        step_ratio_(scale_of(output) / scale_of(input)) {}

  int64_t scratch_bytes(const Geometry& geometry, int64_t /*lines*/) const override {
    const SeparablePool pool = separable(geometry);
    return rows_offset(geometry) + (pool.lines + 2) * pool.scratch.stride;
  }

  /// Short lines go many at a time, or finding the way to the kernel would be most of the work.
  int64_t band_lines(const Geometry& geometry) const override {
    return std::max(kLinesAtOnce, 4096 / (geometry.x.output * channels_));
  }

  double cycles_per_pixel(const Geometry& geometry) const override {
    return is_separable(geometry) ? separable_cycles(geometry) : SlidingLayer::cycles_per_pixel(geometry);
  }

 private:
  int64_t lane_bytes() const { return kind_ == PoolKind::Max ? size_of(number_) : 4; }

  double separable_cycles(const Geometry& geometry) const {
    const double vectors = static_cast<double>(channels_ * lane_bytes()) / (widest_.lanes * 4);
    const double across = geometry.x.stride == 1 ? vectors : std::ceil(vectors);
    return static_cast<double>((geometry.y.kernel + 1) * geometry.x.stride) * vectors +
           static_cast<double>(geometry.x.kernel + 1) * across;
  }

  bool is_separable(const Geometry& geometry) const {
    const WindowAxis& x = geometry.x;
    // Its rows hold the padding too, so they must not be mostly that.
    if (size_of(number_) == 2 || x.extent() > 2 * x.input + 16) return false;
    const int64_t pixel_bytes = channels_ * lane_bytes();
    if (kind_ == PoolKind::Average || pixel_bytes % (widest_.lanes * 4) != 0) return true;
    return x.output >= 8 && (geometry.y.kernel + 1) * x.stride + x.kernel + 1 < geometry.y.kernel * x.kernel;
  }

  /// With no addresses yet, and no rows if the pool is best done directly.
  SeparablePool separable(const Geometry& geometry) const {
    if (!is_separable(geometry)) return {};
    // Half of a small first-level cache.
    constexpr int64_t kBytesAtOnce = 16 << 10;
    const WindowAxis& x = geometry.x;
    const int64_t pixel_bytes = channels_ * lane_bytes();
    // Neighbouring pieces of a line both fold the pixels that they share, so a piece is several windows long.
    const int64_t most = ceil_div(std::max(kBytesAtOnce / 2 / pixel_bytes, 8 * x.extent()), x.stride);
    const int64_t pixels = ceil_div(x.output, ceil_div(x.output, most));
    const int64_t row =
        round_up(checked_mul((pixels - 1) * x.stride + x.extent(), pixel_bytes) + 2 * kAlignment, kAlignment);
    return {.pixels = pixels,
            .lines = std::clamp<int64_t>(kBytesAtOnce / row, 1, std::min(kLinesAtOnce, geometry.y.output)),
            .scratch = {nullptr, row}};
  }

  static int64_t rows_offset(const Geometry& geometry) {
    return round_up(table_bytes(geometry) + (kLinesAtOnce + geometry.x.output) * 4, kAlignment);
  }

  void fill_divisors(const WindowAxis& axis, Range places, float factor, float* out) const {
    const int64_t begin = count_padding_ ? -axis.pad_begin : 0;
    const int64_t end = axis.input + (count_padding_ ? axis.pad_end : 0);
    std::fill_n(out, places.size(), static_cast<float>(axis.kernel) * factor);
    // Only the windows at the two ends can be cut short.
    const auto mend = [&](int64_t place) {
      if (axis.position(place, 0) >= begin && axis.position(place, axis.kernel - 1) < end) return false;
      out[place - places.begin] =
          static_cast<float>(std::max<int64_t>(axis.taps_within(place, begin, end).count, 1)) * factor;
      return true;
    };
    while (places.size() > 0 && mend(places.end - 1)) --places.end;
    for (int64_t place = places.begin; place < places.end && mend(place);) ++place;
  }

  void slide_over(Slide& slide, const Piece& piece, Range lines, Range /*channels*/) const override {
    const ScopedDenormals even_among_convolutions(Denormals::Keep);
    SeparablePool pool = separable(piece.geometry);
    pool.scratch.data = piece.scratch + rows_offset(piece.geometry);
    if (kind_ == PoolKind::Average) {
      float* divisors = floats_at(piece.scratch + table_bytes(piece.geometry));
      fill_divisors(piece.geometry.y, lines, step_ratio_, divisors);
      if (lines.begin == piece.lines.begin)
        fill_divisors(piece.geometry.x, {0, slide.out_pixels}, 1, divisors + kLinesAtOnce);
      pool.line_divisors = divisors;
      pool.pixel_divisors = divisors + kLinesAtOnce;
    }
    if (pool.lines > 0) return widest_.separable_pool(slide, pool);
    if (kind_ == PoolKind::Average) return kernels_.average_pool(slide, pool.line_divisors, pool.pixel_divisors);
    (number_ == Number::Float16 ? kernels_.half->max_pool : kernels_.max_pool)(slide);
  }

  const Kernels& widest_;
  PoolKind kind_;
  bool count_padding_;
  float step_ratio_;
};

}  // namespace

std::unique_ptr<const Layer> make_pool_layer(const Kernels& kernels, const Pool& pool, const ElementType& input,
                                             int64_t channels, const ElementType& output,
                                             const OutputStage& output_stage) {
  return std::make_unique<PoolLayer>(kernels, pool, input, channels, output, output_stage);
}

}  // namespace ferrule::cpu
