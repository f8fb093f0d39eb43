#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/sliding_layer.h"

namespace ferrule::cpu {
namespace {

class PoolLayer final : public SlidingLayer {
 public:
  PoolLayer(const Kernels& kernels, const Pool& pool, const ElementType& input, int64_t channels,
            const ElementType& output, const OutputStage& output_stage)
      : SlidingLayer(kernels, input, zero_point_of(input), channels, output_stage),
        kind_(pool.kind),
        count_padding_(pool.count_padding),
        step_ratio_(scale_of(output) / scale_of(input)) {}

  int64_t scratch_bytes(const Geometry& geometry, int64_t /*lines*/) const override {
    return table_bytes(geometry) + (kLinesAtOnce + geometry.x.output) * 4;
  }

 private:
  void fill_divisors(const WindowAxis& axis, Range places, float factor, float* out) const {
    const int64_t begin = count_padding_ ? -axis.pad_begin : 0;
    const int64_t end = axis.input + (count_padding_ ? axis.pad_end : 0);
    for (int64_t place = places.begin; place < places.end; ++place) {
      const bool is_whole = axis.position(place, 0) >= begin && axis.position(place, axis.kernel - 1) < end;
      const int64_t count = is_whole ? axis.kernel : std::max<int64_t>(axis.taps_within(place, begin, end).count, 1);
      *out++ = static_cast<float>(count) * factor;
    }
  }

  void slide_over(Slide& slide, const Piece& piece, Range lines, Range /*channels*/) const override {
    const ScopedDenormals even_among_convolutions(Denormals::Keep);
    if (kind_ == PoolKind::Max)
      return (number_ == Number::Float16 ? kernels_.half->max_pool : kernels_.max_pool)(slide);
    float* divisors = floats_at(piece.scratch + table_bytes(piece.geometry));
    fill_divisors(piece.geometry.y, lines, step_ratio_, divisors);
    fill_divisors(piece.geometry.x, {0, slide.out_pixels}, 1, divisors + kLinesAtOnce);
    kernels_.average_pool(slide, divisors, divisors + kLinesAtOnce);
  }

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
