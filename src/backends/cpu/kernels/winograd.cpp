#include "backends/cpu/kernels/winograd_tiles.h"
#include "simd/narrow.h"

namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// Every input goes into one of the four corner places, and a run of equal ones, which can cancel there, into place
/// (1, 1). So the squares of those five tell of an outlier, at a fraction of the cost of looking at each input.
template <int Tile>
FERRULE_INLINE bool spread_floats(const WinogradInput& input) {
  Floats squares{};
  spread_channels<Tile + 2, Floats>(
      input, [](const std::byte* pixel, int64_t channel, auto lanes) { return load(pixel + channel * 4, lanes); },
      [&](int y, const Floats(&row)[Tile + 2]) {
        if (y == 0 || y == Tile + 1) squares += fma(row[0], row[0], row[Tile + 1] * row[Tile + 1]);
        if (y == 1) squares = fma(row[1], row[1], squares);
      });
  return !(fold_lanes(squares, max_or_nan) < kOrdinaryMagnitude * kOrdinaryMagnitude);
}

template <int Tile>
bool transform_input(const WinogradInput& input) {
  if (input.number == Number::Float) return spread_floats<Tile>(input);
  // Flipping a signed byte's top bit adds 128.
  const int16_t flip = input.number == Number::Int8 ? 128 : 0;
  const auto zero_point = static_cast<int16_t>(input.zero_point + flip);
  spread_channels<Tile + 2, Int16s>(
      input,
      [=](const std::byte* pixel, int64_t channel, auto lanes) {
        return (load_widened<uint8_t, Int16s>(pixel + channel, lanes) ^ flip) - zero_point;
      },
      [](int /*y*/, const auto& /*row*/) {});
  return false;
}

template <int Inputs, int Tile, class Lanes>
FERRULE_INLINE void gather_floats(const WinogradOutput& output, int64_t column, Lanes lanes) {
  const std::byte* sums = output.sums.data + column * 4;
  const Floats bias = load(static_cast<const float*>(output.bias) + column);
  const Floats lowest = splat(output.output_stage.lowest);
  const Floats highest = splat(output.output_stage.highest);
  transform_square<Floats, Inputs, Tile>(
      gather, output.height, [&](int i) { return load(sums + i * output.sums.stride); },
      [&](int y, const Floats(&row)[Tile]) {
        FERRULE_UNROLL
        for (int x = 0; x < Tile; ++x) {
          if (x == output.width) break;
          const int64_t pixel = y * output.line_pixels + x;
          Floats result = row[x] + bias;
          if (output.addend.data) result += load(output.addend.data + pixel * output.addend.stride + column * 4, lanes);
          store(output.out.data + pixel * output.out.stride + column * 4, clamp(result, lowest, highest), lanes);
        }
      });
}

/// The sums are 4 or 576 times too large, and may have wrapped round. As 576 is 64 * 9, a multiplication by the inverse
/// of 9 modulo 2^32 and a shift give any true sum that fits in 26 bits.
template <int Tile>
FERRULE_INLINE Int32s true_sum(UInt32s scaled) {
  return Tile == 2 ? bits_as<Int32s>(scaled) >> 2 : bits_as<Int32s>(scaled * 0x38E38E39U) >> 6;
}

template <int Tile, class Lanes>
FERRULE_INLINE void gather_integers(const WinogradOutput& output, int64_t column, Lanes lanes) {
  const std::byte* sums = output.sums.data + column * 4;
  const auto bias = load<Int32s>(static_cast<const int32_t*>(output.bias) + column);
  const Floats multiplier = load(output.multipliers + column);
  const ByteRounder round(output.output_stage);
  transform_square<UInt32s, Tile + 2, Tile>(
      gather, output.height, [&](int i) { return load<UInt32s>(sums + i * output.sums.stride); },
      [&](int y, const UInt32s(&row)[Tile]) {
        const auto scaled = [&](int x) { return to_floats(true_sum<Tile>(row[x % Tile]) + bias) * multiplier; };
        const Int8s bytes = round(scaled(0), scaled(1), scaled(2), scaled(3));
        FERRULE_UNROLL
        for (int x = 0; x < Tile; ++x) {
          if (x == output.width) break;
          store_quarter(output.out.data + (y * output.line_pixels + x) * output.out.stride + column, bytes, x, lanes);
        }
      });
}

template <int Tile>
void transform_output(const WinogradOutput& given) {
  const WinogradOutput output = given;  // Stores cannot alias a copy.
  for_each_vector(output.columns, [&](int64_t column, auto lanes) {
    if (output.output_stage.number == Number::Float) return gather_floats<Tile + 2, Tile>(output, column, lanes);
    gather_integers<Tile>(output, column, lanes);
  });
}

void transform_output_5x5(const WinogradOutput& given) {
  const WinogradOutput output = given;
  for_each_vector(output.columns, [&](int64_t column, auto lanes) { gather_floats<6, 2>(output, column, lanes); });
}

template <int Inputs>
float mix_rows_of(const RowMix& given) {
  const RowMix mix = given;  // Stores cannot alias a copy.
  const Floats lowest = splat(mix.lowest);
  const Floats highest = splat(mix.highest);
  Floats largest{};
  for_each_vector(mix.columns, [&](int64_t column, auto lanes) FERRULE_INLINED {
    Floats x[Inputs];
    FERRULE_UNROLL
    for (int i = 0; i < Inputs; ++i) x[i] = load(mix.in.data + i * mix.in.stride + column * 4, lanes);
    FERRULE_UNROLL
    for (int i = 0; i < Inputs; ++i) largest = max_or_nan(largest, abs(x[i]));
    for (int64_t o = 0; o < mix.outputs; ++o) {
      Floats sums[2] = {};
      FERRULE_UNROLL
      for (int i = 0; i < Inputs; ++i) sums[i % 2] = fma(x[i], splat(mix.factors[o * Inputs + i]), sums[i % 2]);
      store(mix.out.data + o * mix.out.stride + column * 4, clamp(sums[0] + sums[1], lowest, highest), lanes);
    }
  });
  return fold_lanes(largest, max_or_nan);
}

float mix_rows(const RowMix& mix) {
  return (mix.inputs == 6 ? mix_rows_of<6> : mix.inputs == 7 ? mix_rows_of<7> : mix_rows_of<8>)(mix);
}

}  // namespace

void add_winograd(Kernels& kernels) {
  kernels.mix_rows = mix_rows;
  kernels.winograd[0] = {transform_input<2>, transform_output<2>};
  kernels.winograd[1] = {transform_input<4>, transform_output<4>};
  kernels.winograd_5x5 = {transform_input<4>, transform_output_5x5};
}

}  // namespace ferrule::cpu::FERRULE_ISA
