#include <numeric>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/numbers.h"

// The sub-pixel decomposition: see Dumoulin and Visin, "A guide to convolution arithmetic for deep learning" (2016).
// Outputs that are a stride apart see the same taps. So a transposed convolution is an ordinary one of stride 1 for
// each phase, with those taps alone, and the phases' outputs interleave. No multiplication by an inserted zero is made.
namespace ferrule::cpu {
namespace {

/// The outputs along an axis whose position plus the padding is `remainder` modulo the stride.
struct Phase {
  Phase(int64_t remainder, int64_t kernel, int64_t stride, int64_t dilation)
      : remainder(remainder), dilation(dilation / std::gcd(stride, dilation)) {
    for (int64_t tap = kernel; tap-- > 0;) {
      if (tap * dilation % stride == remainder) taps.push_back(tap);
    }
  }

  /// With no tap of its own, it has one of zeros.
  int64_t size() const { return std::max<int64_t>(std::ssize(taps), 1); }
  int64_t first_output(const WindowAxis& whole) const {
    return remainder - whole.pad_begin - floor_div(remainder - whole.pad_begin, whole.stride) * whole.stride;
  }
  /// How many of its outputs lie before `end`.
  int64_t count_before(const WindowAxis& whole, int64_t end) const {
    return ceil_div(std::max<int64_t>(end - first_output(whole), 0), whole.stride);
  }
  WindowAxis axis(const WindowAxis& whole) const {
    const int64_t outputs = count_before(whole, whole.output);
    // The tap of zeros meets only padding, since it would turn an infinite input into NaN.
    const int64_t first_input =
        taps.empty() ? -outputs : (first_output(whole) + whole.pad_begin - taps[0] * whole.dilation) / whole.stride;
    return {whole.input, outputs, size(), 1, dilation, -first_input, 0};
  }

  int64_t remainder;
  int64_t dilation;
  /// From the last to the first, which is the order of the inputs that they meet.
  Ints taps;
};

class TransposedLayer final : public Layer {
 public:
  TransposedLayer(const LayerRecipe& recipe, int64_t y_stride, int64_t x_stride)
      : shape_(recipe.shape),
        y_stride_(y_stride),
        is_real_(recipe.kind.is_real()),
        out_size_(size_of(recipe.kind.output)) {
    // The phases get dense copies of their taps.
    ProductKind kind = recipe.kind;
    kind.weights = DataType::Int16;
    for (int64_t k = 0; k < y_stride * x_stride; ++k) {
      Phase y(k / x_stride, shape_.height, y_stride, shape_.y_dilation);
      Phase x(k % x_stride, shape_.width, x_stride, shape_.x_dilation);
      const FilterShape shape{shape_.groups, shape_.inputs, shape_.outputs, y.size(),
                              x.size(),      y.dilation,    x.dilation,     shape_.is_one_column};
      const LayerRecipe phase{recipe.kernels, kind, shape, nullptr, recipe.output_stage};
      const bool is_depthwise = is_real_ && shape.groups > 1 && shape.inputs == 1 && shape.outputs == 1;
      auto layer = is_depthwise ? make_depthwise_layer(phase, {}) : make_dense_layer(phase);
      const int64_t offset = packed_.add(layer->packed_bytes());
      phases_.push_back({std::move(y), std::move(x), std::move(layer), offset});
    }
  }

  int64_t packed_bytes() const override { return packed_.size(); }

  int64_t packing_bytes() const override {
    const int64_t channels = shape_.groups * shape_.outputs;
    int64_t of_a_phase = 0;
    for (const Part& phase : phases_) of_a_phase = std::max(of_a_phase, phase.layer->packing_bytes());
    const int64_t weights = channels * shape_.height * shape_.width * shape_.inputs * 4 + kAlignment;
    return 2 * weights + Filters::scratch_bytes(channels) + of_a_phase;
  }

  void pack(const Filters& filters, std::byte* packed) const override {
    if (is_real_) return pack_as<float>(DataType::Float32, filters, packed);
    pack_as<int16_t>(DataType::Int16, filters, packed);
  }

  int64_t parts() const override { return 1; }
  int64_t line_unit() const override { return y_stride_; }

  int64_t band_lines(const Geometry& geometry) const override {
    Geometry phase = phases_[0].geometry(geometry);
    phase.x.output = std::max<int64_t>(phase.x.output, 1);
    return phases_[0].layer->band_lines(phase) * y_stride_;
  }

  double cycles_per_pixel(const Geometry& geometry) const override {
    return phases_[0].layer->cycles_per_pixel(geometry);
  }

  int64_t scratch_bytes(const Geometry& geometry, int64_t lines) const override {
    int64_t most = 0;
    for (const Part& phase : phases_) {
      const Geometry own = phase.geometry(geometry);
      if (own.x.output > 0) most = std::max(most, phase.layer->scratch_bytes(own, ceil_div(lines, y_stride_)));
    }
    return most;
  }

  void run(const Piece& piece) const override {
    const WindowAxis& y = piece.geometry.y;
    const WindowAxis& x = piece.geometry.x;
    for (const Part& phase : phases_) {
      const Geometry geometry = phase.geometry(piece.geometry);
      const Range lines{phase.y.count_before(y, piece.lines.begin), phase.y.count_before(y, piece.lines.end)};
      if (lines.size() == 0 || geometry.x.output == 0) continue;
      const Image out{piece.out.line(phase.y.first_output(y)) + phase.x.first_output(x) * piece.out.pixel_stride,
                      piece.out.pixel_stride * x.stride, piece.out.line_stride * y.stride};
      phase.layer->run({.call = piece.call,
                        .geometry = geometry,
                        .packed = {piece.packed.data + phase.offset, piece.packed.end},
                        .image = piece.image,
                        .lines = lines,
                        .parts = {0, phase.layer->parts()},
                        .in = piece.in,
                        .out = out,
                        .scratch = piece.scratch});
    }
    piece.apply_epilogue(piece.lines, {0, piece.geometry.out_channels}, out_size_);
  }

 private:
  struct Part {
    Phase y;
    Phase x;
    std::unique_ptr<const Layer> layer;
    int64_t offset;

    Geometry geometry(const Geometry& whole) const {
      return {whole.images, y.axis(whole.y), x.axis(whole.x), whole.in_channels, whole.out_channels};
    }
  };

  template <class T>
  void pack_as(DataType type, const Filters& filters, std::byte* packed) const {
    const int64_t channels = filters.channels();
    const auto all = filters.temporary<T>(channels * filters.k);
    filters.read({0, channels}, all.data());
    for (const Part& phase : phases_) {
      const Shape shape{channels, phase.y.size(), phase.x.size(), shape_.inputs};
      const auto weights = filters.temporary<T>(element_count(shape));
      std::ranges::fill(weights, 0);
      T* out = weights.data();
      for (int64_t c = 0; c < channels; ++c) {
        for (const int64_t y : phase.y.taps) {
          for (const int64_t x : phase.x.taps) {
            out = std::copy_n(&all[((c * shape_.height + y) * shape_.width + x) * shape_.inputs], shape_.inputs, out);
          }
        }
      }
      phase.layer->pack(Filters(filters, Tensor(type, shape, weights.data())), packed + phase.offset);
    }
  }

  FilterShape shape_;
  int64_t y_stride_;
  bool is_real_;
  int64_t out_size_;
  std::vector<Part> phases_;
  Regions packed_;
};

}  // namespace

std::unique_ptr<const Layer> make_transposed_layer(const LayerRecipe& recipe, int64_t y_stride, int64_t x_stride) {
  return std::make_unique<TransposedLayer>(recipe, y_stride, x_stride);
}

}  // namespace ferrule::cpu
