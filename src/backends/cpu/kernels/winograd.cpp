#include "backends/cpu/kernels/family.h"
#include "simd/narrow.h"

// Winograd's minimal filtering for 3 x 3 windows. Tiles of 2 interpolate at 0 and ±1, and integer tiles of 4 at ±2 as
// well. Those transforms have whole coefficients, and so are exact; the fractions are in the weights
// (winograd_layer.cpp).
namespace ferrule::cpu::FERRULE_ISA {
namespace {

template <int Factor, class Vector>
FERRULE_INLINE Vector add_multiple(Vector sum, Vector x) {
  if constexpr (Factor < 0) return sum - x * -Factor;
  return sum + x * (Factor < 0 ? 0 : Factor);
}

template <class Vector>
FERRULE_INLINE void spread(const Vector (&d)[4], Vector (&out)[4]) {
  out[0] = d[0] - d[2];
  out[1] = d[1] + d[2];
  out[2] = d[2] - d[1];
  out[3] = d[3] - d[1];
}

template <class Vector>
FERRULE_INLINE void gather(const Vector (&m)[4], Vector (&out)[2]) {
  out[0] = m[0] + m[1] + m[2];
  out[1] = m[1] - m[2] + m[3];
}

FERRULE_INLINE void spread(const Int16s (&d)[6], Int16s (&out)[6]) {
  const Int16s even_ones = add_multiple<-4>(d[4], d[2]);
  const Int16s odd_ones = add_multiple<-4>(d[3], d[1]);
  const Int16s even_twos = d[4] - d[2];
  const Int16s odd_twos = d[3] - d[1];
  out[0] = add_multiple<4>(even_twos, d[0] - d[2]);
  out[1] = even_ones + odd_ones;
  out[2] = even_ones - odd_ones;
  out[3] = add_multiple<2>(even_twos, odd_twos);
  out[4] = add_multiple<-2>(even_twos, odd_twos);
  out[5] = add_multiple<-4>(d[5] - d[3], odd_twos);
}

FERRULE_INLINE void gather(const UInt32s (&m)[6], UInt32s (&out)[4]) {
  const UInt32s even_ones = m[1] + m[2];
  const UInt32s odd_ones = m[1] - m[2];
  const UInt32s even_twos = m[3] + m[4];
  const UInt32s odd_twos = m[3] - m[4];
  out[0] = m[0] + even_ones + even_twos;
  out[1] = add_multiple<2>(odd_ones, odd_twos);
  out[2] = add_multiple<4>(even_ones, even_twos);
  out[3] = add_multiple<4>(add_multiple<8>(odd_ones, odd_twos), m[5]);
}

constexpr float kNearSquared = kNearPoint * kNearPoint;
constexpr float kFarSquared = kFarPoint * kFarPoint;

/// The product of the two points is 1.
FERRULE_INLINE void spread(const Floats (&d)[6], Floats (&out)[6]) {
  const Floats even_near = fma(d[2], splat(-kFarSquared), d[4]);
  const Floats odd_near = fma(d[1], splat(-kFarSquared), d[3]);
  const Floats even_far = fma(d[2], splat(-kNearSquared), d[4]);
  const Floats odd_far = fma(d[1], splat(-kNearSquared), d[3]);
  out[0] = fma(d[2], splat(-kNearSquared - kFarSquared), d[0] + d[4]);
  out[1] = fma(odd_near, splat(kNearPoint), even_near);
  out[2] = fma(odd_near, splat(-kNearPoint), even_near);
  out[3] = fma(odd_far, splat(kFarPoint), even_far);
  out[4] = fma(odd_far, splat(-kFarPoint), even_far);
  out[5] = fma(d[3], splat(-kNearSquared - kFarSquared), d[1] + d[5]);
}

FERRULE_INLINE void gather(const Floats (&m)[6], Floats (&out)[4]) {
  const Floats even_near = m[1] + m[2];
  const Floats odd_near = m[1] - m[2];
  const Floats even_far = m[3] + m[4];
  const Floats odd_far = m[3] - m[4];
  out[0] = m[0] + even_near + even_far;
  out[1] = fma(odd_far, splat(kFarPoint), odd_near * kNearPoint);
  out[2] = fma(even_far, splat(kFarSquared), even_near * kNearSquared);
  out[3] = fma(odd_far, splat(kFarSquared * kFarPoint), fma(odd_near, splat(kNearSquared * kNearPoint), m[5]));
}

/// Applies `transform` down the columns of a square of `In` vectors and then along its rows, each of which it hands to
/// `write`.
template <class Vector, int In, int Out, class Read, class Write>
FERRULE_INLINE void transform_square(void (*transform)(const Vector (&)[In], Vector (&)[Out]), int rows, Read read,
                                     Write write) {
  Vector halfway[Out][In];
  FERRULE_UNROLL
  for (int x = 0; x < In; ++x) {
    Vector column[In];
    Vector result[Out];
    FERRULE_UNROLL
    for (int y = 0; y < In; ++y) column[y] = read(y * In + x);
    transform(column, result);
    FERRULE_UNROLL
    for (int y = 0; y < Out; ++y) halfway[y][x] = result[y];
  }
  FERRULE_UNROLL
  for (int y = 0; y < Out; ++y) {
    if (y == rows) break;
    Vector result[Out];
    transform(halfway[y], result);
    write(y, result);
  }
}

/// The transforms are padded to whole vectors. `watch(y, row)` sees each row of them.
template <int Size, class Vector, class Read, class Watch>
FERRULE_INLINE void spread_channels(const WinogradInput& input, Read read, Watch watch) {
  constexpr int kCount = kVectorBytes / sizeof(Vector{}[0]);
  const Target out = input.out;
  const auto spread_vector = [&](int64_t channel, auto lanes) {
    std::byte* place = out.data + channel / kCount * kVectorBytes;
    transform_square<Vector, Size, Size>(
        spread, Size, [&](int i) { return input.pixels[i] ? read(input.pixels[i], channel, lanes) : Vector{}; },
        [&](int y, const Vector(&row)[Size]) {
          watch(y, row);
          FERRULE_UNROLL
          for (int x = 0; x < Size; ++x, place += out.stride) store(place, row[x]);
        });
  };
  int64_t channel = 0;
  for (; channel + kCount <= input.channels; channel += kCount) spread_vector(channel, Whole{});
  if (channel < input.channels) spread_vector(channel, Part{static_cast<int>(input.channels - channel)});
}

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

template <int Tile, class Lanes>
FERRULE_INLINE void gather_floats(const WinogradOutput& output, int64_t column, Lanes lanes) {
  const std::byte* sums = output.sums.data + column * 4;
  const Floats bias = load(static_cast<const float*>(output.bias) + column);
  const Floats lowest = splat(output.output_stage.lowest);
  const Floats highest = splat(output.output_stage.highest);
  transform_square<Floats, Tile + 2, Tile>(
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
    if (output.output_stage.number == Number::Float) return gather_floats<Tile>(output, column, lanes);
    gather_integers<Tile>(output, column, lanes);
  });
}

}  // namespace

void add_winograd(Kernels& kernels) {
  kernels.winograd[0] = {transform_input<2>, transform_output<2>};
  kernels.winograd[1] = {transform_input<4>, transform_output<4>};
}

}  // namespace ferrule::cpu::FERRULE_ISA
