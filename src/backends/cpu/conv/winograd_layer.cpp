#include <bitset>
#include <cstring>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/winograd_outliers.h"
#include "backends/cpu/large_biases.h"
#include "backends/cpu/numbers.h"
#include "base/cache.h"
#include "gemm/gemm.h"

// Winograd's algorithm computes a tile of 2 x 2 or 4 x 4 outputs of a 3 x 3 convolution with 16 or 36 multiplications
// for each pair of channels, in place of 36 or 144. The inputs and the weights are transformed, each of the 16 or 36
// places is one matrix product over the channels, and the sums are transformed back.
//
// See Lavin and Gray, "Fast algorithms for convolutional neural networks" (2016).
//
// With every fraction scaled away it is exact on 8-bit operands too, whose transforms fit 16 bits.
namespace ferrule::cpu {
namespace {

using Coefficients = std::array<float, 3>;

/// Lagrange's, for the point `x` when the others are 0, -x and ±`y`.
constexpr Coefficients at_point(double x, double y) {
  const double divisor = 2 * x * x * (x * x - y * y);
  return {static_cast<float>(1 / divisor), static_cast<float>(x / divisor), static_cast<float>(x * x / divisor)};
}

constexpr Coefficients kFloatTilesOf2[] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
constexpr Coefficients kFloatTilesOf4[] = {{1, 0, 0},
                                           at_point(kNearPoint, kFarPoint),
                                           at_point(-kNearPoint, kFarPoint),
                                           at_point(kFarPoint, kNearPoint),
                                           at_point(-kFarPoint, kNearPoint),
                                           {0, 0, 1}};
// These make the result 2 * 2 and 24 * 24 times too large.
constexpr Coefficients kIntegerTilesOf2[] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
constexpr Coefficients kIntegerTilesOf4[] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}};

constexpr int64_t places_of(int tile) { return int64_t{tile + 2} * (tile + 2); }

/// From 9 arrays of `count` weights, one for each tap, to one for each place.
template <class T, size_t Size>
[[gnu::always_inline]] inline void transform_weights(const T* taps, int64_t count,
                                                     const Coefficients (&coefficients)[Size], T* out) {
  using Vector [[gnu::vector_size(16), gnu::aligned(8)]] = T;
  std::array<std::array<T, 3>, Size> rows;
  for (size_t k = 0; k < 3 * Size; ++k) rows[k / 3][k % 3] = static_cast<T>(coefficients[k / 3][k % 3]);
  const auto mix = [](const auto& row, Vector a, Vector b, Vector c) { return a * row[0] + b * row[1] + c * row[2]; };
  // In strips, so that the many output streams take turns.
  constexpr int64_t kStrip = 256;
  for (int64_t first = 0; first < count; first += kStrip) {
    for (size_t y = 0; y < Size; ++y) {
      for (int64_t i = first; i < std::min(first + kStrip, count); i += sizeof(Vector) / sizeof(T)) {
        const auto tap = [&](int index) { return *reinterpret_cast<const Vector*>(taps + index * count + i); };
        const Vector left = mix(rows[y], tap(0), tap(3), tap(6));
        const Vector middle = mix(rows[y], tap(1), tap(4), tap(7));
        const Vector right = mix(rows[y], tap(2), tap(5), tap(8));
        for (size_t x = 0; x < Size; ++x) {
          *reinterpret_cast<Vector*>(out + (y * Size + x) * count + i) = mix(rows[x], left, middle, right);
        }
      }
    }
  }
}

void transform_weights(const float* taps, int64_t count, int tile, float* out) {
  if (tile == 2) return transform_weights(taps, count, kFloatTilesOf2, out);
  transform_weights(taps, count, kFloatTilesOf4, out);
}

void transform_weights(const int16_t* taps, int64_t count, int tile, int16_t* out) {
  if (tile == 2) return transform_weights(taps, count, kIntegerTilesOf2, out);
  transform_weights(taps, count, kIntegerTilesOf4, out);
}

const gemm::Dispatch& dispatch_for(const LayerRecipe& recipe) {
  const Number number = recipe.kind.is_real() ? coding_of(recipe.kind.input).number : Number::Int16;
  return *recipe.kernels.gemm->find(number, number);
}

double cycles_per_tile(const gemm::Dispatch& dispatch, const FilterShape& shape, int tile) {
  const int64_t lanes = dispatch.format().lanes;
  const int64_t outputs = round_up(shape.outputs, lanes);
  const double products = static_cast<double>((shape.inputs + 8) * outputs) / dispatch.macs_per_cycle();
  const double vectors = static_cast<double>(round_up(shape.inputs, lanes) + outputs) / static_cast<double>(lanes);
  // Starting and storing a tile costs about 8 steps of K, and a transform about 4 operations for each vector. Less than
  // a vector of bytes is loaded piece by piece.
  const double ragged = dispatch.format().a == Number::Int16 && shape.inputs < 2 * lanes ? 12 : 0;
  return static_cast<double>(places_of(tile)) * (products + 4 * vectors + ragged);
}

/// Packed as
///
///     | biases | multipliers | panel 0: place 0, place 1 ... | panel 1 ...
class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const LayerRecipe& recipe, int tile)
      : kernels_(recipe.kernels),
        dispatch_(dispatch_for(recipe)),
        shape_(recipe.shape),
        panels_(dispatch_, {1, shape_.outputs, 9, shape_.inputs}),
        tile_(tile),
        places_(places_of(tile)),
        input_(coding_of(recipe.kind.input)),
        output_stage_(recipe.output_stage),
        sum_size_(input_.number == Number::Float16 ? 2 : 4),
        run_bytes_(panels_.padded_run() * size_of(dispatch_.format().a)),
        row_bytes_(round_up(run_bytes_, kAlignment)) {
    // A block's transforms share the cache with the weights if those can stay there, and else take most of it, since
    // each block reads the weights anew.
    const int64_t cache = core_cache_bytes();
    const int64_t weights = packed_bytes();
    const int64_t room = weights < cache * 5 / 8 ? cache * 7 / 8 - weights : cache * 5 / 4;
    block_tiles_ = std::clamp<int64_t>(room / (places_ * (row_bytes_ + panels_.widest() * sum_size_)) / 6 * 6, 12,
                                       kMostBlockTiles);
  }

  int64_t packed_bytes() const override { return offset_of_slot(panels_.slots()); }
  int64_t packing_bytes() const override { return panels_.packing_bytes(); }

  void pack(const Filters& filters, std::byte* packed) const override {
    std::memset(packed, 0, offset_of_slot(0));
    panels_.for_each(filters, 9 * run_bytes_ * panels_.widest(), [&](const gemm::Panel& panel, std::byte* direct) {
      const int64_t count = panels_.padded_run() * panel.width;
      std::byte* out = packed + offset_of_slot(panel.first_slot);
      if (input_.number == Number::Float) {
        panels_.pack_floats(filters, panel, floats_at(direct));
        transform_weights(floats_at(direct), count, tile_, floats_at(out));
      } else if (input_.number == Number::Float16) {
        const auto floats = filters.temporary<float>((9 + places_) * count);
        panels_.pack_floats(filters, panel, floats.data());
        transform_weights(floats.data(), count, tile_, &floats[9 * count]);
        dispatch_.fastest().routines->narrow({bytes_of(&floats[9 * count])}, {out}, 1, places_ * count);
      } else {
        const auto rows = filters.temporary<int16_t>(panel.columns.size() * filters.k);
        filters.read(panel.columns, rows.data());
        panels_.pack_shorts(filters, rows.data(), panel, direct);
        transform_weights(reinterpret_cast<int16_t*>(direct), count, tile_, reinterpret_cast<int16_t*>(out));
      }
    });
    std::ranges::copy(filters.real_bias, floats_at(packed));
    std::ranges::copy(filters.integer_bias, reinterpret_cast<int32_t*>(packed));
    std::ranges::copy(filters.multipliers, floats_at(packed) + panels_.slots());
  }

  Tensor recover_weights(const std::byte* packed) const override {
    const Tensor weights(DataType::Float32, {shape_.outputs, 3, 3, shape_.inputs});
    std::vector<float> of_a_tap(shape_.inputs * panels_.widest());
    for (int64_t k = 0; k < 9 * panels_.count(); ++k) {
      const gemm::Panel panel = panels_[k / 9];
      const auto tap = static_cast<int>(k % 9);
      recover_tap({tile_, panel, shape_.inputs, floats_at(packed + offset_of_slot(panel.first_slot))}, tap / 3, tap % 3,
                  of_a_tap.data());
      float* first = weights.data<float>() + (panel.columns.begin * 9 + tap) * shape_.inputs;
      kernels_.move.transpose({bytes_of(of_a_tap.data()), panel.width * 4}, {bytes_of(first), 9 * shape_.inputs * 4},
                              shape_.inputs, panel.columns.size());
    }
    return weights;
  }

  int64_t parts() const override { return panels_.count(); }
  int64_t line_unit() const override { return tile_; }

  int64_t band_lines(const Geometry& geometry) const override {
    return ceil_div(2 * block_tiles_, ceil_div(geometry.x.output, tile_)) * tile_;
  }

  double cycles_per_pixel(const Geometry& /*geometry*/) const override {
    return cycles_per_tile(dispatch_, shape_, tile_) / (tile_ * tile_);
  }

  int64_t scratch_bytes(const Geometry& geometry, int64_t lines) const override {
    const int64_t tiles = std::min(block_tiles_, ceil_div(lines, tile_) * ceil_div(geometry.x.output, tile_));
    return places_ * (place_stride(tiles * row_bytes_) + place_stride(tiles * panels_.widest() * sum_size_)) +
           (input_.number == Number::Float ? run_bytes_ * panels_.widest() : 0);
  }

  void run(const Piece& piece) const override {
    const int64_t across = ceil_div(piece.geometry.x.output, tile_);
    const Range tiles{piece.lines.begin / tile_ * across, ceil_div(piece.lines.end, tile_) * across};
    const int64_t blocks = ceil_div(tiles.size(), block_tiles_);
    for (int64_t block = 0; block < blocks; ++block) run_block(piece, tiles.part(block, blocks), across);
    const Range channels{panels_[piece.parts.begin].columns.begin, panels_[piece.parts.end - 1].columns.end};
    piece.apply_epilogue(piece.lines, channels, size_of(output_stage_.number));
  }

 private:
  static constexpr int64_t kMostBlockTiles = 66;

  int64_t offset_of_slot(int64_t slot) const { return panels_.slots() * 8 + slot * places_ * run_bytes_; }
  /// An odd number of cache lines, so that the places of one tile fall into different sets of the cache.
  static int64_t place_stride(int64_t bytes) { return round_up(bytes, kAlignment) | kAlignment; }

  /// Calls `visit(index in the block, line, pixel)` for each tile.
  template <class Visit>
  void for_each_tile(Range tiles, int64_t across, Visit visit) const {
    int64_t y = tiles.begin / across;
    int64_t x = tiles.begin % across;
    for (int64_t t = 0; t < tiles.size(); ++t) {
      visit(t, y * tile_, x * tile_);
      if (++x < across) continue;
      x = 0;
      ++y;
    }
  }

  /// Long sums of float16 are taken in pieces.
  void multiply(const gemm::Operands& whole) const {
    const int64_t most = dispatch_.fastest().routines->max_k;
    if (shape_.inputs <= most) return dispatch_.run(whole);
    gemm::Operands piece = whole;
    for (int64_t first = 0; first < shape_.inputs; first += most) {
      piece.a.data = whole.a.data + first * 2;
      piece.a.run = std::min(most, shape_.inputs - first) * 2;
      piece.b = whole.b + first * whole.n * 2;
      dispatch_.run(piece);
      piece.addend = {whole.c.data, whole.c.stride};
    }
  }

  void run_block(const Piece& piece, Range tiles, int64_t across) const {
    const WinogradKernels& winograd =
        (input_.number == Number::Float16 ? kernels_.half->winograd : kernels_.winograd)[tile_ / 4];
    const Target inputs{piece.scratch, place_stride(tiles.size() * row_bytes_)};
    std::bitset<kMostBlockTiles> outliers;
    for_each_tile(tiles, across, [&](int64_t index, int64_t top, int64_t left) {
      std::array<const std::byte*, 36> pixels;
      const std::byte** pixel = pixels.data();
      for (int64_t y = top - piece.geometry.y.pad_begin, y_end = y + tile_ + 2; y < y_end; ++y) {
        const std::byte* line = y >= 0 && y < piece.geometry.y.input ? piece.in.line(y) : nullptr;
        for (int64_t x = left - piece.geometry.x.pad_begin, x_end = x + tile_ + 2; x < x_end; ++x) {
          *pixel++ = line && x >= 0 && x < piece.geometry.x.input ? line + x * piece.in.pixel_stride : nullptr;
        }
      }
      const bool is_suspect = winograd.transform_input({pixels.data(),
                                                        shape_.inputs,
                                                        input_.number,
                                                        input_.zero_point,
                                                        {inputs.data + index * row_bytes_, inputs.stride}});
      if (is_suspect) outliers[index] = has_outlier(kernels_, tile_, pixels.data(), shape_.inputs);
    });

    for (int64_t p = piece.parts.begin; p < piece.parts.end; ++p) {
      const gemm::Panel panel = panels_[p];
      const Target sums{inputs.data + places_ * inputs.stride, place_stride(tiles.size() * panel.width * sum_size_)};
      gemm::Operands operands{
          .a = {nullptr, row_bytes_, run_bytes_},
          .m = tiles.size(),
          .n = panel.width,
          .b_end = piece.packed.end,
          .output_stage = {size_of(input_.number) == 1 ? Number::Int32 : input_.number, -kInfinity, kInfinity}};
      for (int64_t place = 0; place < places_; ++place) {
        operands.a.data = inputs.data + place * inputs.stride;
        operands.b = piece.packed.data + offset_of_slot(panel.first_slot) + place * run_bytes_ * panel.width;
        operands.c = {sums.data + place * sums.stride, panel.width * sum_size_};
        multiply(operands);
      }

      const float* bias = floats_at(piece.packed.data) + panel.first_slot;
      const int64_t width = piece.geometry.x.output;
      const int64_t column_offset = panel.columns.begin * size_of(output_stage_.number);
      std::array<TilePlace, kMostBlockTiles> direct;
      size_t direct_count = 0;
      for_each_tile(tiles, across, [&](int64_t index, int64_t top, int64_t left) {
        const TilePlace place{top,
                              left,
                              std::min<int64_t>(tile_, piece.lines.end - top),
                              std::min<int64_t>(tile_, width - left),
                              {sums.data + index * panel.width * sum_size_, sums.stride}};
        if (outliers[index]) {
          direct[direct_count++] = place;
          return;
        }
        winograd.transform_output(
            {{place.sums.data, place.sums.stride},
             panel.columns.size(),
             bias,
             bias + panels_.slots(),
             output_stage_,
             static_cast<int>(place.height),
             static_cast<int>(place.width),
             piece.epilogue->addend(piece.call, piece.row(top) + left, panel.columns.begin),
             {piece.out.line(top) + left * piece.out.pixel_stride + column_offset, piece.out.pixel_stride},
             width});
      });
      if (direct_count > 0) {
        const float* transformed = floats_at(piece.packed.data + offset_of_slot(panel.first_slot));
        convolve_directly(kernels_, piece, {tile_, panel, shape_.inputs, transformed, bias, output_stage_},
                          std::span(direct).first(direct_count), floats_at(sums.data + places_ * sums.stride));
      }
      piece.call.may_stop_after(tiles.size() * places_ * shape_.inputs * panel.width);
    }
  }

  const Kernels& kernels_;
  const gemm::Dispatch& dispatch_;
  FilterShape shape_;
  gemm::Panels panels_;
  int tile_;
  int64_t places_;
  Coding input_;
  OutputStage output_stage_;
  int64_t sum_size_;
  /// Of one tile's transformed channels at one place, and the same with padding.
  int64_t run_bytes_;
  int64_t row_bytes_;
  int64_t block_tiles_;
};

}  // namespace

bool allows_winograd_tile(const LayerRecipe& recipe, int tile) {
  const auto& [kernels, kind, shape, filters, output_stage, input_scales] = recipe;
  if (bit_width(kind.weights.data_type()) < 8 || (kind.has_halves() && kind.input != kind.output)) return false;
  // Weights that come with each run are in training, as a rule, where the larger tile's rounding would move activations
  // across their kinks.
  if (kind.is_real()) return filters || tile == 2;
  if (!filters || kind.arithmetic != Arithmetic::Requantized || size_of(kind.input) != 1 || size_of(kind.output) != 1)
    return false;
  // The transformed weights must fit 16 bits, and the scaled sums must be recoverable from 32.
  const IntegerRange range = range_of(kind.input.data_type());
  return (tile == 2 || kind.weights_are_bytes) && filters->largest_bias() < kLargeBias &&
         filters->largest_sum(range.highest - kind.input_zero_point, kind.input_zero_point - range.lowest) <
             (tile == 2 ? 1 << 29 : 1 << 25);
}

double winograd_cycles(const LayerRecipe& recipe, int tile, const ImageSizes& output) {
  const FilterShape& shape = recipe.shape;
  // Weights come from memory while the arithmetic goes on, but the two do not overlap perfectly.
  const auto cycles = [&](double arithmetic, int64_t places, int64_t weight_bytes) {
    // One core reads 15 to 20 GB/s at 3 GHz. Integers' bytes count double, since their large tiles take eight times the
    // file's memory: at the true rate ResNet-18 took 74 MiB for 44, and was no faster on Zen 3.
    const double bytes_per_cycle = recipe.kind.is_real() ? 6 : 3;
    const double memory = static_cast<double>(places * shape.inputs * shape.outputs * weight_bytes) / bytes_per_cycle;
    arithmetic *= static_cast<double>(output.images);
    return std::max(arithmetic, memory) + 0.3 * std::min(arithmetic, memory);
  };
  if (tile == 0) {
    const gemm::Dispatch& direct =
        gemm::Gemm::dispatch_for(*recipe.kernels.gemm, recipe.kind.gemm_types(), 3 * shape.inputs);
    const double products = static_cast<double>(output.lines) * static_cast<double>(output.pixels) *
                            static_cast<double>(9 * shape.inputs * round_up(shape.outputs, direct.format().lanes));
    return cycles(products / direct.macs_per_cycle(), 9, size_of(direct.format().a));
  }
  const gemm::Dispatch& dispatch = dispatch_for(recipe);
  const double tiles =
      static_cast<double>(ceil_div(output.lines, tile)) * static_cast<double>(ceil_div(output.pixels, tile));
  return cycles(tiles * cycles_per_tile(dispatch, shape, tile), places_of(tile), size_of(dispatch.format().a));
}

std::unique_ptr<const Layer> make_winograd_layer(const LayerRecipe& recipe, int tile) {
  return std::make_unique<WinogradLayer>(recipe, tile);
}

}  // namespace ferrule::cpu
