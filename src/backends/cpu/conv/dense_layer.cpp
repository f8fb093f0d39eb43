#include "backends/cpu/conv/layers.h"
#include "backends/cpu/numbers.h"
#include "base/cache.h"
#include "gemm/gemm.h"

namespace ferrule::cpu {
namespace {

/// The microkernel reads windows straight from the input. Only if they need padding or another form is a band of the
/// input packed into scratch memory first.
class DenseLayer final : public Layer {
 public:
  explicit DenseLayer(const LayerRecipe& recipe)
      : shape_(recipe.shape),
        joined_(joined_taps(recipe.shape)),
        gemm_(gemm::Gemm::make(
            *recipe.kernels.gemm, recipe.kind.gemm_types(),
            {shape_.groups, shape_.outputs, shape_.height * shape_.width / joined_, shape_.inputs * joined_},
            recipe.filters)),
        multiply_(recipe.kernels.map.multiply),
        input_scales_(recipe.input_scales),
        output_stage_(recipe.output_stage),
        in_size_(size_of(recipe.kind.input)),
        out_size_(size_of(recipe.kind.output)),
        zero_point_(recipe.kind.input_zero_point) {}

  int64_t packed_bytes() const override { return gemm_->packed_bytes(); }
  int64_t packing_bytes() const override { return gemm_->panels.packing_bytes(); }
  void pack(const Filters& filters, std::byte* packed) const override { gemm_->pack(filters, packed); }
  Tensor recover_weights(const std::byte* packed) const override {
    const gemm::Panels& panels = gemm_->panels;
    const Tensor weights(DataType::Float32,
                         {shape_.groups * shape_.outputs, shape_.height * shape_.width, shape_.inputs});
    for (int64_t p = 0; p < panels.count(); ++p) {
      const gemm::Panel panel = panels[p];
      panels.moves().transpose(
          {packed + gemm::FloatPanelOffsets(panels, panel).weights, panel.width * 4},
          {bytes_of(weights.data<float>() + panel.columns.begin * panels.padded_k()), panels.padded_k() * 4},
          panels.padded_k(), panel.columns.size());
    }
    return weights;
  }
  void read_filter(const std::byte* packed, int64_t channel, float* out) const override {
    const gemm::Panels& panels = gemm_->panels;
    const gemm::Panel panel = panels[channel / panels.widest()];
    const float* column =
        floats_at(packed + gemm::FloatPanelOffsets(panels, panel).weights) + (channel - panel.columns.begin);
    for (int64_t k = 0; k < panels.padded_k(); ++k) out[k] = column[k * panel.width];
  }
  const char* slow_path(const std::byte* packed) const override { return gemm_->slow_path(packed); }
  int64_t parts() const override { return gemm_->panels.count(); }
  bool parts_share_input() const override { return shape_.groups == 1; }

  int64_t band_lines(const Geometry& geometry) const override {
    // Each band reads all the weights. If they stay in the cache a band can be small, and else it is as large as can
    // stay there itself.
    const int64_t cache = core_cache_bytes();
    const int64_t input = checked_mul(geometry.in_channels * gemm_->a_size, geometry.x.stride * geometry.y.stride);
    const int64_t rows =
        packed_bytes() <= cache / 4 ? cache / 8 / (input + geometry.out_channels * out_size_) : cache * 2 / 5 / input;
    return std::max(ceil_div(std::clamp<int64_t>(rows, 64, 1024), geometry.x.output), geometry.y.extent() - 1);
  }

  double cycles_per_pixel(const Geometry& /*geometry*/) const override {
    const gemm::Panels& panels = gemm_->panels;
    return static_cast<double>(panels.slots() * (panels.padded_k() + 16)) / gemm_->dispatch.macs_per_cycle();
  }

  int64_t scratch_bytes(const Geometry& geometry, int64_t lines) const override {
    return Scratch(*this, geometry, lines).size;
  }

  void run(const Piece& piece) const override {
    const Geometry& geometry = piece.geometry;
    const Scratch scratch(*this, geometry, piece.lines.size());
    const Range seen = geometry.seen_by(piece.lines);
    const Range columns = seen_columns(geometry);
    const Image& in = piece.in;
    const bool is_direct = !gemm_->packs_a() && seen.begin >= 0 && seen.end <= geometry.y.input && columns.begin >= 0 &&
                           columns.end <= geometry.x.input &&
                           (joined_ == 1 || in.pixel_stride == geometry.in_channels * in_size_);
    if (is_direct && seen.size() <= in.lines_in_a_row(seen.begin)) {
      const Image first{in.line(seen.begin) + columns.begin * in.pixel_stride, in.pixel_stride, in.line_stride};
      return multiply(piece, first, scratch);
    }
    if (is_direct && geometry.y.extent() == 1 && geometry.y.stride == 1) {
      Piece half = piece;
      half.lines.end = piece.lines.begin + in.lines_in_a_row(seen.begin);
      run(half);
      half.lines = {half.lines.end, piece.lines.end};
      return run(half);
    }
    multiply(piece, pack_band(piece, seen, columns, piece.scratch + scratch.band), scratch);
  }

  std::function<void(const Call&)> shortcut(const Piece& piece) const override {
    const Geometry& geometry = piece.geometry;
    const bool is_matrix = shape_.groups == 1 && shape_.is_one_column && geometry.y.kernel == 1 &&
                           geometry.y.stride == 1 && geometry.y.pad_begin == 0 && geometry.y.input == geometry.y.output;
    if (!is_matrix) return {};
    const bool packs = gemm_->packs_a();
    const int64_t row_bytes = packs ? shape_.inputs * gemm_->a_size : piece.in.line_stride;
    struct Bound {
      gemm::Operands operands;
      void (*multiply)(const gemm::Operands&);
      int64_t column;
    };
    std::vector<Bound> panels;
    for (int64_t p = 0; p < parts(); ++p) {
      const gemm::Panel panel = gemm_->panels[p];
      gemm::Operands operands{.a = {nullptr, row_bytes, gemm_->panels.padded_run() * gemm_->a_size},
                              .m = geometry.y.output,
                              .output_stage = output_stage_,
                              .c = {nullptr, piece.out.line_stride}};
      const gemm::Microkernel* kernel = gemm_->bind(piece.packed.data, panel, operands);
      if (!kernel) return {};
      panels.push_back({operands, kernel->routines->multiply, panel.columns.begin});
    }
    // A plan serves one caller at a time, so its step may write to its own operands.
    return [this, packs, row_bytes, panels, epilogue = *piece.epilogue, rows = geometry.y.output,
            in_stride = piece.in.line_stride, out_stride = piece.out.line_stride](const Call& call) mutable {
      if (packs) gemm_->pack_a({call.input(), in_stride}, {call.scratch, row_bytes}, rows, shape_.inputs);
      const std::byte* a = packs ? call.scratch : call.input();
      const Source addend = epilogue.addend(call, 0, 0);
      for (auto& [operands, multiply, column] : panels) {
        operands.a.data = a;
        operands.c.data = call.output() + column * out_size_;
        if (addend.data) operands.addend = {addend.data + column * out_size_, addend.stride};
        multiply(operands);
      }
      epilogue.apply(call, {call.output(), out_stride}, {0, rows}, {0, shape_.outputs});
    };
  }

 private:
  /// How many taps in turn read neighbouring pixels, and so make one run.
  static int64_t joined_taps(const FilterShape& shape) {
    if (shape.groups > 1) return 1;
    if (shape.is_one_column) return shape.y_dilation == 1 ? shape.height : 1;
    return shape.x_dilation == 1 ? shape.width : 1;
  }

  static Range seen_columns(const Geometry& geometry) {
    return {-geometry.x.pad_begin, geometry.x.position(geometry.x.output - 1, geometry.x.kernel - 1) + 1};
  }

  struct Scratch {
    Scratch(const DenseLayer& layer, const Geometry& geometry, int64_t lines) {
      Regions regions;
      regions.add(layer.gemm_->scratch_bytes());
      weights = regions.add(layer.input_scales_ == kAbsent ? 0 : layer.packed_bytes());
      zero_points = regions.add(layer.output_stage_.number == Number::Int32 ? lines * geometry.x.output * 4 : 0);
      // A padded run reads a few bytes past the last pixel.
      const int64_t pixels = checked_mul(geometry.seen_by({0, lines}).size(), seen_columns(geometry).size());
      band = regions.add(checked_mul(pixels, geometry.in_channels * layer.gemm_->a_size) + gemm::kPairWindow);
      size = regions.size();
    }
    int64_t weights;
    int64_t zero_points;
    int64_t band;
    int64_t size;
  };

  Image pack_band(const Piece& piece, Range lines, Range columns, std::byte* memory) const {
    const Geometry& geometry = piece.geometry;
    const int64_t channels = geometry.in_channels;
    const int64_t pixel = channels * gemm_->a_size;
    const Image band{memory, pixel, columns.size() * pixel};
    const int32_t zero_point =
        piece.zero_points.data ? piece.zero_points.at(piece.row(piece.lines.begin)) : zero_point_;
    const auto inside = [](Range range, int64_t size) {
      const int64_t begin = std::clamp<int64_t>(0, range.begin, range.end);
      return Range{begin, std::clamp(size, begin, range.end)};
    };
    const Range real_lines = inside(lines, geometry.y.input);
    const Range real_columns = inside(columns, geometry.x.input);

    // Padding is whatever lies between one copy and the next.
    std::byte* written = memory;
    const auto pad_up_to = [&](std::byte* end) {
      if (end > written) gemm_->pad_a(written, (end - written) / gemm_->a_size, zero_point);
    };
    const bool whole_lines = columns.begin == 0 && columns.end == geometry.x.input;
    for (int64_t y = real_lines.begin; y < real_lines.end && real_columns.size() > 0;) {
      const int64_t count = whole_lines ? std::min(real_lines.end - y, piece.in.lines_in_a_row(y)) : 1;
      const int64_t pixels = count * real_columns.size();
      const Source from{piece.in.line(y) + real_columns.begin * piece.in.pixel_stride, piece.in.pixel_stride};
      const Target to{band.line(y - lines.begin) + (real_columns.begin - columns.begin) * pixel, pixel};
      pad_up_to(to.data);
      const bool is_dense = from.stride == channels * in_size_;
      gemm_->pack_a(from, to, is_dense ? 1 : pixels, is_dense ? pixels * channels : channels);
      written = to.data + pixels * pixel;
      y += count;
    }
    pad_up_to(band.line(lines.size()));
    return band;
  }

  gemm::ImplicitIm2col patches_in(const Image& in, const Geometry& geometry) const {
    gemm::ImplicitIm2col patches{in.data, in.pixel_stride * geometry.x.stride,
                                 gemm_->panels.padded_run() * gemm_->a_size};
    const int64_t line_stride = in.line_stride * geometry.y.stride;
    if (geometry.x.output == 1) {
      patches.row_stride = line_stride;
    } else if (line_stride != geometry.x.output * patches.row_stride) {
      patches.rows_per_line = geometry.x.output;
      patches.line_stride = line_stride;
    }
    const gemm::Loop down{shape_.height, in.line_stride * shape_.y_dilation};
    const gemm::Loop across{shape_.width, in.pixel_stride * shape_.x_dilation};
    if (joined_ == 1 && shape_.width > 1) {
      patches.outer = down;
      patches.inner = across;
    } else if (joined_ == 1 || !shape_.is_one_column) {
      patches.inner = down;
    }
    return patches;
  }

  /// Copies a panel to the same place in `out`, each row times its scale.
  void scale_panel(const gemm::Panel& panel, const std::byte* packed, const float* scales, std::byte* out) const {
    const gemm::FloatPanelOffsets at(gemm_->panels, panel);
    const int64_t row_bytes = panel.width * 4;
    std::copy_n(packed + at.bias, row_bytes, out + at.bias);
    multiply_({.rows = gemm_->panels.padded_k(),
               .columns = panel.width,
               .in = {{packed + at.weights, row_bytes, false}, {bytes_of(scales), 4, true}},
               .out = {out + at.weights, row_bytes}});
  }

  /// `in` starts at the first window's first tap.
  void multiply(const Piece& piece, const Image& in, const Scratch& scratch) const {
    const Geometry& geometry = piece.geometry;
    const int64_t width = geometry.x.output;
    const Image& out = piece.out;
    // The phases of a transposed convolution write every so many pixels of every so many lines.
    const bool is_uniform = width == 1 || out.line_stride == width * out.pixel_stride;
    const int64_t lines_at_once = is_uniform ? piece.lines.size() : 1;
    const gemm::ImplicitIm2col patches = patches_in(in, geometry);
    gemm::Operands operands{
        .a = patches, .m = lines_at_once * width, .b_end = piece.packed.end, .output_stage = output_stage_};
    operands.c_is_cold = !out.ring && geometry.y.output * out.line_stride > core_cache_bytes() / 4;
    if (piece.zero_points.data) {
      auto* zero_points = reinterpret_cast<int32_t*>(piece.scratch + scratch.zero_points);
      const int64_t first = piece.row(piece.lines.begin);
      const int64_t each = piece.zero_points.rows_each;
      const bool vary = first / each != (first + operands.m - 1) / each;
      for (int64_t r = 0; r < (vary ? operands.m : 1); ++r) zero_points[r] = piece.zero_points.at(first + r);
      operands.a_zero_points = {bytes_of(zero_points), vary ? 4 : 0};
    }

    for (int64_t p = piece.parts.begin; p < piece.parts.end; ++p) {
      const gemm::Panel panel = gemm_->panels[p];
      const std::byte* packed = piece.packed.data;
      if (input_scales_ != kAbsent) {
        const float* scales = piece.call.input<float>(input_scales_) + piece.image * shape_.inputs;
        scale_panel(panel, packed, scales, piece.scratch + scratch.weights);
        packed = piece.scratch + scratch.weights;
        operands.b_end = nullptr;
      }
      for (int64_t y = piece.lines.begin; y < piece.lines.end; y += lines_at_once) {
        operands.a.data = patches.data + (y - piece.lines.begin) * geometry.y.stride * in.line_stride +
                          panel.group * shape_.inputs * gemm_->a_size;
        operands.c = {out.line(y) + panel.columns.begin * out_size_, width == 1 ? out.line_stride : out.pixel_stride};
        if (piece.epilogue) operands.addend = piece.epilogue->addend(piece.call, piece.row(y), panel.columns.begin);
        gemm_->multiply(packed, panel, operands, piece.scratch);
      }
      piece.apply_epilogue(piece.lines, panel.columns, out_size_);
      piece.call.may_stop_after(piece.lines.size() * width * panel.width * gemm_->panels.padded_k());
    }
  }

  FilterShape shape_;
  int64_t joined_;
  std::unique_ptr<const gemm::Gemm> gemm_;
  MapKernel multiply_;
  size_t input_scales_;
  OutputStage output_stage_;
  int64_t in_size_;
  int64_t out_size_;
  int32_t zero_point_;
};

}  // namespace

std::unique_ptr<const Layer> make_dense_layer(const LayerRecipe& recipe) {
  return std::make_unique<DenseLayer>(recipe);
}

}  // namespace ferrule::cpu
