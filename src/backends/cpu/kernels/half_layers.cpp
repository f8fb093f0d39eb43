#include "backends/cpu/kernels/depthwise_3x3.h"
#include "backends/cpu/kernels/depthwise_tiles.h"
#include "backends/cpu/kernels/pool_windows.h"
#include "backends/cpu/kernels/winograd_tiles.h"

// The kernels of layers whose tensors are float16, where the processor computes in that.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// The weights of eight channels are their bias and then their taps.
struct HalfSums {
  using Element = float16_t;
  using Vector = Float16s;
  using Sum = Float16s;
  static constexpr int kChannels = kHalfLanes;
  static constexpr int kLongestTile = 8;
  static constexpr int kFirstTap = 1;
  static constexpr bool kSumsPadding = false;

  FERRULE_INLINE explicit HalfSums(const Slide& /*slide*/) {}
  FERRULE_INLINE static Vector read(const std::byte* from, Whole /*lanes*/) { return load<Vector>(from); }
  FERRULE_INLINE static Sum start(const Vector* weights) { return weights[0]; }
  FERRULE_INLINE static Sum add_product(Vector x, Vector weights, Sum sum) { return fma(x, weights, sum); }
  FERRULE_INLINE static Vector bound(float limit) { return splat_half(limit); }

  template <int Pixels>
  FERRULE_INLINE static void finish(const Slide& slide, const Vector* /*weights*/, const Sum (&sums)[Pixels],
                                    std::byte* out, int64_t count, Whole /*lanes*/) {
    const Vector lowest = bound(slide.output_stage.lowest);
    const Vector highest = bound(slide.output_stage.highest);
    // Pixels that do not exist go where the first then does.
    FERRULE_UNROLL
    for (int p = Pixels - 1; p >= 0; --p)
      store(p < count ? out + p * slide.out_pixel_stride : out, clamp(sums[p], lowest, highest));
  }
};

void depthwise(const Slide& slide, const std::byte* weights) {
  if (!try_real_3x3<HalfSums>(slide, weights)) slide_best<HalfSums>(slide, weights);
}

void max_pool(const Slide& slide) {
  pool_largest(slide, splat_half(-kInfinity), [](Float16s a, Float16s b) { return max(a, b); });
}

template <class Lanes>
FERRULE_INLINE Float16s load_channels(const std::byte* from, Lanes lanes) {
  return __is_same(Lanes, Whole) ? load<Float16s>(from) : load_bytes<Float16s>(from, int64_t{2} * lanes.count);
}

/// It looks for no outliers.
template <int Tile>
bool transform_input(const WinogradInput& input) {
  spread_channels<Tile + 2, Float16s>(
      input,
      [](const std::byte* pixel, int64_t channel, auto lanes) { return load_channels(pixel + channel * 2, lanes); },
      [](int /*y*/, const auto& /*row*/) {});
  return false;
}

template <int Tile, class Lanes>
FERRULE_INLINE void gather_channels(const WinogradOutput& output, int64_t column, Lanes lanes) {
  const std::byte* sums = output.sums.data + column * 2;
  const float* biases = static_cast<const float*>(output.bias) + column;
  const Float16s bias = vcvt_high_f16_f32(vcvt_f16_f32(load(biases)), load(biases + kLanes));
  const Float16s lowest = splat_half(output.output_stage.lowest);
  const Float16s highest = splat_half(output.output_stage.highest);
  transform_square<Float16s, Tile + 2, Tile>(
      gather, output.height, [&](int i) { return load<Float16s>(sums + i * output.sums.stride); },
      [&](int y, const Float16s(&row)[Tile]) {
        FERRULE_UNROLL
        for (int x = 0; x < Tile; ++x) {
          if (x == output.width) break;
          const int64_t pixel = y * output.line_pixels + x;
          Float16s result = row[x] + bias;
          if (output.addend.data)
            result += load_channels(output.addend.data + pixel * output.addend.stride + column * 2, lanes);
          store_bytes(output.out.data + pixel * output.out.stride + column * 2, clamp(result, lowest, highest),
                      __is_same(Lanes, Whole) ? kVectorBytes : 2 * lanes.count);
        }
      });
}

template <int Tile>
void transform_output(const WinogradOutput& given) {
  const WinogradOutput output = given;  // Stores cannot alias a copy.
  int64_t column = 0;
  for (; column + kHalfLanes <= output.columns; column += kHalfLanes) gather_channels<Tile>(output, column, Whole{});
  if (column < output.columns) gather_channels<Tile>(output, column, Part{static_cast<int>(output.columns - column)});
}

/// `Function` takes a vector of each of `Inputs` inputs, and then alpha and beta.
template <int Inputs, class Function>
[[gnu::flatten]] void map_halves(const Map& given) {
  const Map map = given;  // Stores cannot alias a copy.
  const Float16s alpha = splat_half(map.constants->alpha);
  const Float16s beta = splat_half(map.constants->beta);
  const auto map_rows = [&](auto read_first, auto read_second) {
    for (int64_t r = 0; r < map.rows; ++r) {
      const std::byte* a = map.in[0].data + r * map.in[0].stride;
      const std::byte* b = map.in[Inputs - 1].data + r * map.in[Inputs - 1].stride;
      std::byte* out = map.out.data + r * map.out.stride;
      const auto compute = [&](int64_t at, int64_t bytes) {
        return Function{}(read_first(a, at, bytes), read_second(b, at, bytes), alpha, beta);
      };
      const int64_t end = 2 * map.columns;
      int64_t at = 0;
      for (; at + 2 * kVectorBytes <= end; at += 2 * kVectorBytes) {
        const Float16s results[] = {compute(at, kVectorBytes), compute(at + kVectorBytes, kVectorBytes)};
        store(out + at, results[0]);
        store(out + at + kVectorBytes, results[1]);
      }
      for (; at < end; at += kVectorBytes)
        store_bytes(out + at, compute(at, least(kVectorBytes, end - at)), least(kVectorBytes, end - at));
    }
  };
  const auto each = [](const std::byte* row, int64_t at, int64_t bytes) {
    return load_bytes<Float16s>(row + at, bytes);
  };
  const auto repeated = [](const std::byte* row, int64_t /*at*/, int64_t /*bytes*/) {
    return vdupq_n_f16(load<float16_t>(row));
  };
  if (Inputs == 2 && map.in[1].repeats) return map_rows(each, repeated);
  if (Inputs == 2 && map.in[0].repeats) return map_rows(repeated, each);
  map_rows(each, each);
}

template <int Inputs, class Function>
MapKernel on_halves(Function /*function*/) {
  return map_halves<Inputs, Function>;
}

constexpr HalfKernels kHalfKernels{
    depthwise, max_pool, {{transform_input<2>, transform_output<2>}, {transform_input<4>, transform_output<4>}}};

}  // namespace

void add_half_layers(Kernels& kernels) {
  using V = Float16s;
  kernels.half = &kHalfKernels;
  MapKernels& map = kernels.map;
  map.add_halves = on_halves<2>([](V a, V b, V /*alpha*/, V /*beta*/) { return a + b; });
  map.multiply_halves = on_halves<2>([](V a, V b, V /*alpha*/, V /*beta*/) { return a * b; });
  map.clamp_halves = on_halves<1>([](V x, V /*same*/, V alpha, V beta) { return clamp(x, alpha, beta); });
  map.hard_swish_halves = on_halves<1>([](V x, V /*same*/, V /*alpha*/, V /*beta*/) {
    return x * (clamp(x + splat_half(3), V{}, splat_half(6)) * splat_half(1.0F / 6));
  });
}

}  // namespace ferrule::cpu::FERRULE_ISA
