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
// places is one matrix product over the channels, and the sums are transformed back. The same 36 places give a tile of
// 2 x 2 outputs of a 5 x 5 convolution, in place of 100 multiplications.
//
// See Lavin and Gray, "Fast algorithms for convolutional neural networks" (2016).
//
// With every fraction scaled away it is exact on 8-bit operands too, whose transforms fit 16 bits.
namespace ferrule::cpu {
namespace {

template <size_t Taps>
using Coefficients = std::array<float, Taps>;

/// Lagrange's, for the point `x` when the others are 0, -x and ±`y`.
template <size_t Taps>
constexpr Coefficients<Taps> at_point(double x, double y) {
  Coefficients<Taps> powers{};
  double power = 1 / (2 * x * x * (x * x - y * y));
  for (size_t tap = 0; tap < Taps; ++tap, power *= x) powers[tap] = static_cast<float>(power);
  return powers;
}

template <size_t Taps>
constexpr Coefficients<Taps> at_infinity() {
  Coefficients<Taps> last{};
  last.back() = 1;
  return last;
}

constexpr Coefficients<3> kFloatTilesOf2[] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
template <size_t Taps>
constexpr Coefficients<Taps> kSixPoints[] = {{1},
                                             at_point<Taps>(kNearPoint, kFarPoint),
                                             at_point<Taps>(-kNearPoint, kFarPoint),
                                             at_point<Taps>(kFarPoint, kNearPoint),
                                             at_point<Taps>(-kFarPoint, kNearPoint),
                                             at_infinity<Taps>()};
// These make the result 2 * 2 and 24 * 24 times too large.
constexpr Coefficients<3> kIntegerTilesOf2[] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
constexpr Coefficients<3> kIntegerTilesOf4[] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}};

/// From arrays of `count` weights, one for each tap of the window, to one for each place.
template <class T, size_t Taps, size_t Size>
[[gnu::always_inline]] inline void transform_weights(const T* taps, int64_t count,
                                                     const Coefficients<Taps> (&coefficients)[Size], T* out) {
  using Vector [[gnu::vector_size(16), gnu::aligned(8)]] = T;
  std::array<std::array<T, Taps>, Size> rows;
  for (size_t k = 0; k < Taps * Size; ++k) rows[k / Taps][k % Taps] = static_cast<T>(coefficients[k / Taps][k % Taps]);
  const auto mix = [](const std::array<T, Taps>& row, auto term) {
    Vector sum = term(0) * row[0];
    for (size_t k = 1; k < Taps; ++k) sum += term(k) * row[k];
    return sum;
  };
  // In strips, so that the many output streams take turns.
  constexpr int64_t kStrip = 256;
  for (int64_t first = 0; first < count; first += kStrip) {
    for (size_t y = 0; y < Size; ++y) {
      for (int64_t i = first; i < std::min(first + kStrip, count); i += sizeof(Vector) / sizeof(T)) {
        Vector columns[Taps];
        for (size_t x = 0; x < Taps; ++x) {
          columns[x] = mix(rows[y], [&](size_t k) -> Vector {
            return *reinterpret_cast<const Vector*>(taps + (k * Taps + x) * count + i);
          });
        }
        for (size_t x = 0; x < Size; ++x) {
          *reinterpret_cast<Vector*>(out + (y * Size + x) * count + i) =
              mix(rows[x], [&](size_t k) { return columns[k]; });
        }
      }
    }
  }
}

void transform_weights(const float* taps, int64_t count, WinogradTile tile, float* out) {
  if (tile.taps == 5) return transform_weights(taps, count, kSixPoints<5>, out);
  if (tile.outputs == 2) return transform_weights(taps, count, kFloatTilesOf2, out);
  transform_weights(taps, count, kSixPoints<3>, out);
}

void transform_weights(const int16_t* taps, int64_t count, WinogradTile tile, int16_t* out) {
  if (tile.outputs == 2) return transform_weights(taps, count, kIntegerTilesOf2, out);
  transform_weights(taps, count, kIntegerTilesOf4, out);
}

WinogradTile tile_for(const FilterShape& shape, int outputs) { return {outputs, static_cast<int>(shape.height)}; }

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
  return static_cast<double>(tile_for(shape, tile).places()) * (products + 4 * vectors + ragged);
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
        tile_(tile_for(shape_, tile)),
        taps_(shape_.height * shape_.width),
        places_(tile_.places()),
        panels_(dispatch_, {1, shape_.outputs, taps_, shape_.inputs}),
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
    panels_.for_each(filters, taps_ * run_bytes_ * panels_.widest(), [&](const gemm::Panel& panel, std::byte* direct) {
      const int64_t count = panels_.padded_run() * panel.width;
      std::byte* out = packed + offset_of_slot(panel.first_slot);
      if (input_.number == Number::Float) {
        panels_.pack_floats(filters, panel, floats_at(direct));
        transform_weights(floats_at(direct), count, tile_, floats_at(out));
      } else if (input_.number == Number::Float16) {
        const auto floats = filters.temporary<float>((taps_ + places_) * count);
        panels_.pack_floats(filters, panel, floats.data());
        transform_weights(floats.data(), count, tile_, &floats[taps_ * count]);
        dispatch_.fastest().routines->narrow({bytes_of(&floats[taps_ * count])}, {out}, 1, places_ * count);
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
    const Tensor weights(DataType::Float32, {shape_.outputs, shape_.height, shape_.width, shape_.inputs});
    std::vector<float> of_a_tap(shape_.inputs * panels_.widest());
    for (int64_t k = 0; k < taps_ * panels_.count(); ++k) {
      const gemm::Panel panel = panels_[k / taps_];
      const auto tap = static_cast<int>(k % taps_);
      recover_tap({tile_, panel, shape_.inputs, floats_at(packed + offset_of_slot(panel.first_slot))}, tap,
                  of_a_tap.data());
      float* first = weights.data<float>() + (panel.columns.begin * taps_ + tap) * shape_.inputs;
      kernels_.move.transpose({bytes_of(of_a_tap.data()), panel.width * 4},
                              {bytes_of(first), taps_ * shape_.inputs * 4}, shape_.inputs, panel.columns.size());
    }
    return weights;
  }

  int64_t parts() const override { return panels_.count(); }
  int64_t line_unit() const override { return tile_.outputs; }

  int64_t band_lines(const Geometry& geometry) const override {
    return ceil_div(2 * block_tiles_, ceil_div(geometry.x.output, tile_.outputs)) * tile_.outputs;
  }

  double cycles_per_pixel(const Geometry& /*geometry*/) const override {
    return cycles_per_tile(dispatch_, shape_, tile_.outputs) / (tile_.outputs * tile_.outputs);
  }

  int64_t scratch_bytes(const Geometry& geometry, int64_t lines) const override {
    const int64_t tiles =
        std::min(block_tiles_, ceil_div(lines, tile_.outputs) * ceil_div(geometry.x.output, tile_.outputs));
    return places_ * (place_stride(tiles * row_bytes_) + place_stride(tiles * panels_.widest() * sum_size_)) +
           (input_.number == Number::Float ? run_bytes_ * panels_.widest() : 0);
  }

  void run(const Piece& piece) const override {
    const int64_t across = ceil_div(piece.geometry.x.output, tile_.outputs);
    const Range tiles{piece.lines.begin / tile_.outputs * across, ceil_div(piece.lines.end, tile_.outputs) * across};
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
      visit(t, y * tile_.outputs, x * tile_.outputs);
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
        tile_.taps == 5
            ? kernels_.winograd_5x5
            : (input_.number == Number::Float16 ? kernels_.half->winograd : kernels_.winograd)[tile_.outputs / 4];
    const Target inputs{piece.scratch, place_stride(tiles.size() * row_bytes_)};
    std::bitset<kMostBlockTiles> outliers;
    for_each_tile(tiles, across, [&](int64_t index, int64_t top, int64_t left) {
      std::array<const std::byte*, 36> pixels;
      const std::byte** pixel = pixels.data();
      for (int64_t y = top - piece.geometry.y.pad_begin, y_end = y + tile_.inputs(); y < y_end; ++y) {
        const std::byte* line = y >= 0 && y < piece.geometry.y.input ? piece.in.line(y) : nullptr;
        for (int64_t x = left - piece.geometry.x.pad_begin, x_end = x + tile_.inputs(); x < x_end; ++x) {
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
                              std::min<int64_t>(tile_.outputs, piece.lines.end - top),
                              std::min<int64_t>(tile_.outputs, width - left),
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
  WinogradTile tile_;
  int64_t taps_;
  int64_t places_;
  gemm::Panels panels_;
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
  if (shape.height == 5)
    return tile == 2 && filters && kind.is_real() && kind.input == DataType::Float32 &&
           kind.output == DataType::Float32;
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
    const int64_t taps = shape.height * shape.width;
    const gemm::Dispatch& direct =
        gemm::Gemm::dispatch_for(*recipe.kernels.gemm, recipe.kind.gemm_types(), shape.width * shape.inputs);
    const double products = static_cast<double>(output.lines) * static_cast<double>(output.pixels) *
                            static_cast<double>(taps * shape.inputs * round_up(shape.outputs, direct.format().lanes));
    return cycles(products / direct.macs_per_cycle(), taps, size_of(direct.format().a));
  }
  const gemm::Dispatch& dispatch = dispatch_for(recipe);
  const double tiles =
      static_cast<double>(ceil_div(output.lines, tile)) * static_cast<double>(ceil_div(output.pixels, tile));
  return cycles(tiles * cycles_per_tile(dispatch, shape, tile), tile_for(shape, tile).places(),
                size_of(dispatch.format().a));
}

std::unique_ptr<const Layer> make_winograd_layer(const LayerRecipe& recipe, int tile) {
  return std::make_unique<WinogradLayer>(recipe, tile);
}

}  // namespace ferrule::cpu
