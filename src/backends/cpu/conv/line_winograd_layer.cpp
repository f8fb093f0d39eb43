#include <cstring>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/toom_cook.h"
#include "base/cache.h"
#include "gemm/gemm.h"

// Winograd's algorithm along one axis, as for sound and text. A tile of 6 to 8 inputs gives all the outputs whose
// windows lie within it, with one product for each input. So 5 taps take 8 products for 4 outputs, in place of 20.
namespace ferrule::cpu {
namespace {

double cycles_per_tile(const gemm::Dispatch& dispatch, const FilterShape& shape, int64_t stride) {
  const int64_t lanes = dispatch.format().lanes;
  const int64_t places = ToomCook::places_for(shape.height, stride);
  const int64_t outputs = round_up(shape.outputs, lanes);
  const double products = static_cast<double>((shape.inputs + 8) * outputs) / dispatch.macs_per_cycle();
  const int64_t mixed =
      places * ceil_div(shape.inputs, lanes) + ToomCook::outputs_for(shape.height, stride) * outputs / lanes;
  return static_cast<double>(places) * (products + static_cast<double>(mixed));
}

/// Packed as
///
///     | biases | panel 0: place 0, place 1 ... | panel 1 ...
class LineWinogradLayer final : public Layer {
 public:
  LineWinogradLayer(const LayerRecipe& recipe, int64_t stride)
      : kernels_(recipe.kernels),
        dispatch_(kernels_.gemm->floats()),
        shape_(recipe.shape),
        panels_(dispatch_, {1, shape_.outputs, shape_.height, shape_.inputs}),
        stride_(stride),
        transforms_(shape_.height, stride),
        output_stage_(recipe.output_stage),
        row_bytes_(skewed_stride(shape_.inputs * 4)),
        block_tiles_(std::clamp<int64_t>(core_cache_bytes() / 2 / (transforms_.places * row_bytes_) / 6 * 6, 18, 66)) {}

  int64_t packed_bytes() const override { return offset_of_slot(panels_.slots()); }

  void pack(const Filters& filters, std::byte* packed) const override {
    std::memset(packed, 0, offset_of_slot(0));
    std::ranges::copy(filters.real_bias, floats_at(packed));
    panels_.for_each(filters, panels_.padded_k() * panels_.widest() * 4,
                     [&](const gemm::Panel& panel, std::byte* direct) {
                       const int64_t count = shape_.inputs * panel.width;
                       panels_.pack_floats(filters, panel, floats_at(direct));
                       float* out = floats_at(packed + offset_of_slot(panel.first_slot));
                       for (int64_t p = 0; p < transforms_.places; ++p, out += count) {
                         std::fill_n(out, count, 0);
                         for (int64_t tap = 0; tap < shape_.height; ++tap) {
                           const float factor = transforms_.to_places[tap * transforms_.places + p];
                           const float* weights = floats_at(direct) + tap * count;
                           for (int64_t i = 0; i < count; ++i) out[i] += factor * weights[i];
                         }
                       }
                     });
  }

  int64_t parts() const override { return panels_.count(); }
  int64_t line_unit() const override { return transforms_.outputs; }
  int64_t band_lines(const Geometry& /*geometry*/) const override { return block_tiles_ * transforms_.outputs; }
  double cycles_per_pixel(const Geometry& /*geometry*/) const override {
    return cycles_per_tile(dispatch_, shape_, stride_) / static_cast<double>(transforms_.outputs);
  }
  int64_t scratch_bytes(const Geometry& /*geometry*/, int64_t /*lines*/) const override { return Scratch(*this).size; }

  void run(const Piece& piece) const override {
    for (int64_t first = piece.lines.begin; first < piece.lines.end; first += band_lines(piece.geometry)) {
      run_block(piece, {first, std::min(first + band_lines(piece.geometry), piece.lines.end)});
    }
    piece.apply_epilogue(piece.lines,
                         {panels_[piece.parts.begin].columns.begin, panels_[piece.parts.end - 1].columns.end}, 4);
  }

 private:
  struct Scratch {
    explicit Scratch(const LineWinogradLayer& layer) {
      const int64_t rows = layer.transforms_.places * layer.block_tiles_;
      Regions regions;
      regions.add(rows * layer.row_bytes_);
      inputs = regions.add(rows * layer.row_bytes_);
      sums = regions.add(std::max(rows, layer.panels_.padded_k()) * layer.panels_.widest() * 4);
      size = regions.size();
    }
    /// They follow the padded band. The sums' room also holds a panel's own taps.
    int64_t inputs;
    int64_t sums;
    int64_t size;
  };

  int64_t offset_of_slot(int64_t slot) const {
    return (panels_.slots() + slot * transforms_.places * shape_.inputs) * 4;
  }

  /// Copies the lines that the tiles read, with zeros for those that do not exist or that only missing outputs see.
  void copy_band(const Piece& piece, Range lines, int64_t tiles) const {
    const Range seen = piece.geometry.seen_by(lines);
    for (int64_t k = 0; k < (tiles - 1) * transforms_.outputs * stride_ + transforms_.places; ++k) {
      const int64_t y = seen.begin + k;
      if (y >= 0 && y < std::min(seen.end, piece.geometry.y.input)) {
        std::memcpy(piece.scratch + k * row_bytes_, piece.in.line(y), shape_.inputs * 4);
      } else {
        std::memset(piece.scratch + k * row_bytes_, 0, shape_.inputs * 4);
      }
    }
  }

  void run_block(const Piece& piece, Range lines) const {
    const auto& [places, outputs] = std::tie(transforms_.places, transforms_.outputs);
    const Scratch scratch(*this);
    const int64_t tiles = ceil_div(lines.size(), outputs);
    copy_band(piece, lines, tiles);
    std::byte* inputs = piece.scratch + scratch.inputs;
    bool is_ordinary = true;
    for (int64_t t = 0; t < tiles; ++t) {
      is_ordinary &= kernels_.mix_rows({{piece.scratch + t * outputs * stride_ * row_bytes_, row_bytes_},
                                        places,
                                        transforms_.spread.data(),
                                        places,
                                        shape_.inputs,
                                        {inputs + t * row_bytes_, tiles * row_bytes_}}) < kOrdinaryMagnitude;
    }
    for (int64_t p = piece.parts.begin; p < piece.parts.end; ++p) {
      const gemm::Panel panel = panels_[p];
      const Target out{piece.out.line(lines.begin) + panel.columns.begin * 4, piece.out.line_stride};
      if (is_ordinary) {
        multiply_places(piece.packed, panel, inputs, lines.size(), piece.scratch + scratch.sums, out);
      } else {
        convolve_directly(piece.packed.data, panel, piece.scratch, lines.size(), piece.scratch + scratch.sums, out);
      }
      piece.call.may_stop_after(tiles * places * shape_.inputs * panel.width);
    }
  }

  void multiply_places(PackedWeights packed, const gemm::Panel& panel, const std::byte* inputs, int64_t lines,
                       std::byte* sums, Target out) const {
    const auto& [places, outputs] = std::tie(transforms_.places, transforms_.outputs);
    const int64_t tiles = ceil_div(lines, outputs);
    const int64_t sum_bytes = panel.width * 4;
    for (int64_t place = 0; place < places; ++place) {
      dispatch_.run({.a = {inputs + place * tiles * row_bytes_, row_bytes_, shape_.inputs * 4},
                     .m = tiles,
                     .n = panel.width,
                     .b = packed.data + offset_of_slot(panel.first_slot) + place * shape_.inputs * sum_bytes,
                     .b_end = packed.end,
                     .bias = place == 1 ? floats_at(packed.data) + panel.first_slot : nullptr,
                     .output_stage = simd::kPlainFloats,
                     .c = {sums + place * sum_bytes, places * sum_bytes}});
    }
    for (int64_t t = 0; t < tiles; ++t) {
      kernels_.mix_rows({{sums + t * places * sum_bytes, sum_bytes},
                         places,
                         transforms_.gather.data(),
                         std::min(outputs, lines - t * outputs),
                         panel.columns.size(),
                         {out.data + t * outputs * out.stride, out.stride},
                         output_stage_.lowest,
                         output_stage_.highest});
    }
  }

  /// A tile would spread a NaN, or the rounding of a huge number, to outputs whose windows do not hold it.
  void convolve_directly(const std::byte* packed, const gemm::Panel& panel, const std::byte* band, int64_t lines,
                         std::byte* taps, Target out) const {
    const int64_t count = shape_.inputs * panel.width;
    kernels_.mix_rows({{packed + offset_of_slot(panel.first_slot), count * 4},
                       transforms_.places,
                       transforms_.to_taps.data(),
                       shape_.height,
                       count,
                       {taps, count * 4}});
    dispatch_.run({.a = {band, stride_ * row_bytes_, shape_.inputs * 4, {shape_.height, row_bytes_}},
                   .m = lines,
                   .n = panel.columns.size(),
                   .b = taps,
                   .bias = floats_at(packed) + panel.first_slot,
                   .output_stage = output_stage_,
                   .c = out});
  }

  const Kernels& kernels_;
  const gemm::Dispatch& dispatch_;
  FilterShape shape_;
  gemm::Panels panels_;
  int64_t stride_;
  ToomCook transforms_;
  OutputStage output_stage_;
  int64_t row_bytes_;
  int64_t block_tiles_;
};

}  // namespace

bool suits_line_winograd_layer(const LayerRecipe& recipe, int64_t stride, int64_t length) {
  const auto& [kernels, kind, shape, filters, output_stage, input_scales] = recipe;
  if (!kind.is_real() || kind.has_halves() || !is_float(kind.weights.data_type())) return false;
  if (!shape.is_one_column || shape.groups != 1 || shape.y_dilation != 1 || stride > 2 || shape.height < 3 ||
      shape.height > 8 - stride)
    return false;
  // With fewer tiles, reading the larger weights would cost more than the products save.
  constexpr int64_t kFewestTiles = 18;
  const int64_t tiles = ceil_div(length, ToomCook::outputs_for(shape.height, stride));
  const gemm::Dispatch& direct =
      gemm::Gemm::dispatch_for(*kernels.gemm, kind.gemm_types(), shape.height * shape.inputs);
  const double products = static_cast<double>(length) *
                          static_cast<double>(shape.height * shape.inputs * round_up(shape.outputs, kernels.lanes));
  // The model leaves out the larger weights, and also that sums of float16 are taken in pieces.
  const double margin = direct.format().a == Number::Float16 ? 1 : stride == 2 ? 0.86 : 0.8;
  return tiles >= kFewestTiles && static_cast<double>(tiles) * cycles_per_tile(kernels.gemm->floats(), shape, stride) <
                                      margin * products / direct.macs_per_cycle();
}

std::unique_ptr<const Layer> make_line_winograd_layer(const LayerRecipe& recipe, int64_t stride) {
  return std::make_unique<LineWinogradLayer>(recipe, stride);
}

}  // namespace ferrule::cpu
