#include "backends/cpu/kernels/map_rows.h"
#include "simd/halves.h"
#include "simd/narrow.h"
#include "simd/trigonometry.h"

namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// `Function` takes x, and may take alpha and beta. One that is long and common is best done `AtOnce` vectors at a
/// time, whose steps the compiler interleaves: a core cannot look far enough ahead to overlap them itself.
template <class Function, int AtOnce>
[[gnu::flatten]] void map_unary(const Map& map) {
  const auto apply = [alpha = splat(map.constants->alpha), beta = splat(map.constants->beta)](Floats x) {
    if constexpr (requires { Function{}(x); }) {
      return Function{}(x);
    } else {
      return Function{}(x, alpha, beta);
    }
  };
  const int64_t columns = map.columns;
  Map rest = map;
  if constexpr (kRegisters == 16 && AtOnce == 4) {
    // A panel of a product is only two vectors wide, so two of its rows go together.
    for (; columns == 2 * kLanes && rest.rows >= 2;
         rest.rows -= 2, rest.in[0].data += 2 * map.in[0].stride, rest.out.data += 2 * map.out.stride) {
      const auto offset = [](int64_t i, int64_t stride) { return i / (2 * kLanes) * stride + i % (2 * kLanes) * 4; };
      map_vectors<AtOnce>(
          AtOnce * kLanes,
          [&](int64_t i, auto lanes) { return apply(load(rest.in[0].data + offset(i, rest.in[0].stride), lanes)); },
          [&](int64_t i, auto lanes, Floats y) { store(rest.out.data + offset(i, rest.out.stride), y, lanes); });
    }
  }
  for_each_row(rest, [&](const std::byte* in, const std::byte* /*unused*/, std::byte* out) {
    fill_floats<AtOnce>(out, columns, [&](int64_t i, auto lanes) { return apply(load(in + i * 4, lanes)); });
  });
}

template <class Function>
[[gnu::flatten]] void map_binary(const Map& map) {
  const int64_t columns = map.columns;
  const bool first_repeats = map.in[0].repeats;
  const bool second_repeats = map.in[1].repeats;
  for_each_row(map, [&](const std::byte* a, const std::byte* b, std::byte* out) {
    const auto apply = [&](auto function) {
      fill_floats(out, columns, [&](int64_t i, auto lanes) { return function(i * 4, lanes); });
    };
    if (second_repeats) {
      apply([a, y = splat(load<float>(b))](int64_t at, auto lanes) { return Function{}(load(a + at, lanes), y); });
    } else if (first_repeats) {
      apply([x = splat(load<float>(a)), b](int64_t at, auto lanes) { return Function{}(x, load(b + at, lanes)); });
    } else {
      apply([a, b](int64_t at, auto lanes) { return Function{}(load(a + at, lanes), load(b + at, lanes)); });
    }
  });
}

template <int AtOnce = kInterleaved, class Function>
MapKernel unary(Function /*function*/) {
  return map_unary<Function, AtOnce>;
}

template <class Function>
MapKernel binary(Function /*function*/) {
  return map_binary<Function>;
}

[[gnu::flatten]] void dequantize(const Map& map) {
  const Coding coding = map.constants->in[0];
  const auto zero_point = static_cast<float>(coding.zero_point);
  const int64_t columns = map.columns;
  with_type(coding.number, [&]<class T>(T /*type*/) {
    for_each_row(map, [&](const std::byte* in, const std::byte* /*unused*/, std::byte* out) {
      fill_floats(out, columns, [&](int64_t i, auto lanes) {
        return (load_floats<T>(in + i * sizeof(T), lanes) - zero_point) * coding.scale;
      });
    });
  });
}

template <bool Widens>
[[gnu::flatten]] void convert_halves(const Map& map) {
  const int64_t columns = map.columns;
  for_each_row(map, [&](const std::byte* in, const std::byte* /*unused*/, std::byte* out) {
    if (Widens)
      return fill_floats(out, columns,
                         [&](int64_t i, auto lanes) { return load_as<Number::Float16>(in + i * 2, lanes); });
    map_vectors(
        columns, [&](int64_t i, auto lanes) { return to_halves(load(in + i * 4, lanes)); },
        [&](int64_t i, auto lanes, Halves x) { store_halves(out + i * 2, x, lanes); });
  });
}

/// Alpha and beta bound the stored result.
OutputStage output_stage_of(const MapConstants& constants) {
  const auto zero_point = static_cast<float>(constants.out.zero_point);
  return {constants.out.number, constants.alpha - zero_point, constants.beta - zero_point, constants.out.zero_point};
}

/// Fills a row of bytes from `scaled(index, lanes)`.
template <class Scaled>
FERRULE_INLINE void round_row(const ByteRounder& round, std::byte* out, int64_t columns, Scaled scaled) {
  if (columns >= kVectorBytes) {
    return fill_overlapping<kVectorBytes>(out, columns, [&](int64_t i) FERRULE_INLINED {
      const auto part = [&](int quarter) { return scaled(i + quarter * kLanes, Whole{}); };
      return round(part(0), part(1), part(2), part(3));
    });
  }
  for_each_vector(columns, [&](int64_t i, auto lanes) {
    const Floats x = scaled(i, lanes);
    store_quarter(out + i, round(x, x, x, x), 0, lanes);
  });
}

void quantize(const Map& map) {
  const OutputStage output_stage = output_stage_of(*map.constants);
  const float scale = map.constants->out.scale;
  const int64_t columns = map.columns;
  for_each_row(map, [&](const std::byte* in, const std::byte* /*unused*/, std::byte* out) {
    const auto scaled = [&](int64_t i, auto lanes) {
      const Floats steps = load(in + i * 4, lanes) / scale;
      return steps >= -kInfinity ? steps : Floats{};
    };
    if (is_byte(output_stage.number)) return round_row(ByteRounder(output_stage), out, columns, scaled);
    for_each_vector(columns,
                    [&](int64_t i, auto lanes) { store_rounded(out + i * 2, scaled(i, lanes), output_stage, lanes); });
  });
}

void quantize_away_from_zero(const Map& map) {
  const MapConstants constants = *map.constants;
  const ByteRounder to_bytes({Number::Int8, constants.alpha, constants.beta, 0});
  const Floats zero_point = splat(static_cast<float>(constants.out.zero_point));
  const int64_t columns = map.columns;
  for_each_row(map, [&](const std::byte* in, const std::byte* /*unused*/, std::byte* out) {
    round_row(to_bytes, out, columns, [&](int64_t i, auto lanes) {
      const Floats steps = load(in + i * 4, lanes) * constants.out.scale + zero_point;
#if defined(__aarch64__)
      const Floats untied = vrndaq_f32(steps);
#else
      // A tie moves on by a quarter, and then rounds away from zero.
      const Floats untied = abs(steps - round(steps)) == 0.5F ? steps + times_sign(splat(0.25F), steps) : steps;
#endif
      return steps >= -kInfinity ? untied : zero_point;
    });
  });
}

#if defined(__aarch64__)
/// Widening a whole vector of bytes takes fewer steps than widening its quarters. Returns how many it has done.
template <class T, class Combine>
FERRULE_INLINE int64_t combine_whole_vectors(const ByteRounder& round, const std::byte* a, const std::byte* b,
                                             std::byte* out, int64_t count, Combine combine) {
  const auto quarter = [](const std::byte* from, int k) FERRULE_INLINED {
    const Int16s shorts = load_widened<T, Int16s>(from + k / 2 * 8);
    return to_floats(k % 2 == 0 ? vmovl_s16(vget_low_s16(shorts)) : vmovl_high_s16(shorts));
  };
  int64_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    const auto part = [&](int k) FERRULE_INLINED { return combine(quarter(a + i, k), quarter(b + i, k)); };
    store(out + i, round(part(0), part(1), part(2), part(3)));
  }
  return i;
}
#endif

/// `combine` takes the stored numbers of two 8-bit operands, and gives the result in its own steps.
template <class Combine>
FERRULE_INLINE void map_bytes(const Map& map, Combine combine) {
  const ByteRounder round(output_stage_of(*map.constants));
  const int64_t columns = map.columns;
  const bool first_repeats = map.in[0].repeats;
  const bool second_repeats = map.in[1].repeats;
  const auto run = [&]<class T>(T /*type*/) {
    for_each_row(map, [&](const std::byte* a, const std::byte* b, std::byte* out) {
      const Floats first = splat(static_cast<float>(load<T>(a)));
      const Floats second = splat(static_cast<float>(load<T>(b)));
      int64_t done = 0;
#if defined(__aarch64__)
      if (!first_repeats && !second_repeats) done = combine_whole_vectors<T>(round, a, b, out, columns, combine);
#endif
      round_row(round, out + done, columns - done, [&](int64_t i, auto lanes) {
        return combine(first_repeats ? first : load_floats<T>(a + done + i, lanes),
                       second_repeats ? second : load_floats<T>(b + done + i, lanes));
      });
    });
  };
  if (map.constants->in[0].number == Number::Int8) {
    run(int8_t{});
  } else {
    run(uint8_t{});
  }
}

void add_bytes(const Map& map) {
  const auto& [a, b] = map.constants->in;
  const float a_factor = a.scale / map.constants->out.scale;
  const float b_factor = b.scale / map.constants->out.scale;
  const float offset = -(static_cast<float>(a.zero_point) * a_factor + static_cast<float>(b.zero_point) * b_factor);
  map_bytes(map, [=](Floats x, Floats y) { return fma(x, splat(a_factor), fma(y, splat(b_factor), splat(offset))); });
}

void multiply_bytes(const Map& map) {
  const auto& [a, b] = map.constants->in;
  const float factor = a.scale * b.scale / map.constants->out.scale;
  const auto a_zero = static_cast<float>(a.zero_point);
  const auto b_zero = static_cast<float>(b.zero_point);
  map_bytes(map, [=](Floats x, Floats y) { return (x - a_zero) * (y - b_zero) * factor; });
}

FERRULE_INLINE UInt8s look_up_vector(const uint8_t* table, UInt8s x) {
#if defined(__AVX512F__)
  // The table as 128 pairs of bytes, half of which one permutation reaches.
  const auto pair_of = [&](UInt16s index) {
    const auto half = [&](int first) {
      return bits_as<UInt16s>(_mm512_permutex2var_epi16(load<__m512i>(table + first), bits_as<__m512i>(index >> 1),
                                                        load<__m512i>(table + first + 64)));
    };
    return ((index & 128) != 0 ? half(128) : half(0)) >> ((index & 1) << 3);
  };
  const auto pairs = bits_as<UInt16s>(x);
  return bits_as<UInt8s>((pair_of(pairs) & 255) | pair_of(pairs >> 8) << 8);
#elif defined(__AVX2__)
  // A shuffle reads 16 entries, and gives 0 once the index is negative. So each half of the table is the sum, by
  // exclusive or, of as many of its differences as the index reaches.
  __m256i halves[2] = {};
  auto index = x & 127;
  FERRULE_UNROLL
  for (int first = 0; first < 128; first += 16, index -= 16) {
    FERRULE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const __m256i entries = _mm256_broadcastsi128_si256(load<__m128i>(table + 128 * half + first));
      halves[half] ^= _mm256_shuffle_epi8(entries, bits_as<__m256i>(index));
      settle(halves[half]);
    }
  }
  return bits_as<UInt8s>(_mm256_blendv_epi8(halves[0], halves[1], bits_as<__m256i>(x)));
#elif defined(__aarch64__)
  UInt8s result{};
  FERRULE_UNROLL
  for (int first = 0; first < 256; first += 64, x -= 64) result |= vqtbl4q_u8(vld1q_u8_x4(table + first), x);
  return result;
#else
  for (int i = 0; i < kVectorBytes; ++i) x[i] = table[x[i]];
  return x;
#endif
}

void look_up(const Map& map) {
#if defined(__aarch64__)
  // Stores cannot alias a copy, so it stays in 16 registers.
  uint8_t table[256];
  __builtin_memcpy(table, map.constants->extra, sizeof table);
#elif defined(__AVX2__) && !defined(__AVX512F__)
  const auto* entries = static_cast<const uint8_t*>(map.constants->extra);
  uint8_t table[256];
  FERRULE_UNROLL
  for (int i = 0; i < 256; i += 16)
    store(table + i, load<__m128i>(entries + i) ^ (i % 128 == 0 ? __m128i{} : load<__m128i>(entries + i - 16)));
  // A panel of the GEMM is half a vector wide, so two of its rows share one.
  if (map.columns == kVectorBytes / 2) {
    const auto in = [from = map.in[0]](int64_t r) { return load<__m128i>(from.data + r * from.stride); };
    const Target out = map.out;
    for (int64_t r = 0, rows = map.rows; r < rows; r += 2) {
      const int64_t next = r + 1 < rows ? r + 1 : r;
      const auto both = bits_as<__m256i>(look_up_vector(table, bits_as<UInt8s>(_mm256_set_m128i(in(next), in(r)))));
      store(out.data + r * out.stride, _mm256_castsi256_si128(both));
      store(out.data + next * out.stride, _mm256_extracti128_si256(both, 1));
    }
    return;
  }
#else
  const auto* table = static_cast<const uint8_t*>(map.constants->extra);
#endif
  const int64_t columns = map.columns;
  for_each_row(map, [&](const std::byte* in, const std::byte* /*unused*/, std::byte* out) {
    int64_t i = 0;
    for (; i + kVectorBytes <= columns; i += kVectorBytes) store(out + i, look_up_vector(table, load<UInt8s>(in + i)));
    if (i < columns) store_bytes(out + i, look_up_vector(table, load_bytes<UInt8s>(in + i, columns - i)), columns - i);
  });
}

}  // namespace

void add_map(Kernels& kernels) {
  using V = Floats;
  constexpr int kSeveral = kRegisters == 32 || kLanes == 8 ? 4 : 2;
  MapKernels& map = kernels.map;
  map.abs = unary([](V x) { return abs(x); });
  map.negate = unary([](V x) { return -x; });
  map.round = unary([](V x) { return round(x); });
  map.floor = unary([](V x) { return round(x) > x ? round(x) - 1 : round(x); });
  map.ceil = unary([](V x) { return round(x) < x ? round(x) + 1 : round(x); });
  map.sqrt = unary([](V x) { return sqrt(x); });
  map.rsqrt = unary([](V x) { return 1 / sqrt(x); });
  map.reciprocal = unary([](V x) { return 1 / x; });
  map.square = unary([](V x) { return x * x; });
  map.exp = unary<kSeveral>([](V x) { return exp(x); });
  map.log = unary([](V x) { return log(x); });
  map.erf = unary<kSeveral>([](V x) { return erf(x); });
  map.sin = unary([](V x) { return shifted_sine<0>(x); });
  map.cos = unary([](V x) { return shifted_sine<1>(x); });
  map.tanh = unary<kSeveral>([](V x) { return tanh(x); });
  map.tan = unary<1>([](V x) { return tan(x); });
  map.asin = unary<1>([](V x) { return asin(x); });
  map.acos = unary<1>([](V x) { return acos(x); });
  map.atan = unary<1>([](V x) { return atan(x); });
  map.sinh = unary<1>([](V x) { return sinh(x); });
  map.cosh = unary<1>([](V x) { return cosh(x); });
  map.asinh = unary<1>([](V x) { return asinh(x); });
  map.acosh = unary<1>([](V x) { return acosh(x); });
  map.atanh = unary<1>([](V x) { return atanh(x); });
  map.sign = unary([](V x) { return x > 0 ? splat(1.0F) : x < 0 ? splat(-1.0F) : x; });
  map.clamp = unary([](V x, V alpha, V beta) { return clamp(x, alpha, beta); });
  map.leaky_relu = unary([](V x, V alpha, V /*beta*/) { return x < 0 ? x * alpha : x; });
  map.elu = unary([](V x, V alpha, V /*beta*/) { return x < 0 ? alpha * expm1(clamp(x, splat(-80.0F), V{})) : x; });
  map.sigmoid = unary<kSeveral>([](V x) { return sigmoid(x); });
  map.softplus = unary([](V x) { return softplus(x); });
  map.hard_sigmoid = unary([](V x, V alpha, V beta) { return clamp(fma(x, alpha, beta), V{}, splat(1.0F)); });
  map.hard_swish =
      unary<kSeveral>([](V x) { return x * clamp(fma(x, splat(1.0F / 6), splat(0.5F)), V{}, splat(1.0F)); });
  map.silu = unary<kSeveral>([](V x) { return x / (exp2(x * -kLog2E) + 1); });
  map.gelu = unary<kSeveral>([](V x) { return gelu(x); });
  map.gelu_tanh = unary<kSeveral>([](V x) {
    constexpr float kSlope = -1.59576912F * kLog2E;  // -sqrt(8 / pi), in powers of 2.
    return x / (exp2(x * polynomial(x * x, kSlope * 0.044715F, kSlope)) + 1);
  });

  map.add = binary([](V a, V b) { return a + b; });
  map.subtract = binary([](V a, V b) { return a - b; });
  map.multiply = binary([](V a, V b) { return a * b; });
  map.divide = binary([](V a, V b) { return a / b; });
  map.minimum = binary([](V a, V b) { return min_or_nan(a, b); });
  map.maximum = binary([](V a, V b) { return max_or_nan(a, b); });
  map.squared_difference = binary([](V a, V b) { return (a - b) * (a - b); });
  map.atan2 = binary([](V a, V b) { return atan2(a, b); });
  map.prelu = binary([](V a, V b) { return a < 0 ? a * b : a; });

  map.dequantize = dequantize;
  map.quantize = quantize;
  map.widen_halves = convert_halves<true>;
  map.narrow_halves = convert_halves<false>;
  map.quantize_away_from_zero = quantize_away_from_zero;
  map.add_bytes = add_bytes;
  map.multiply_bytes = multiply_bytes;
  map.look_up = look_up;
}

}  // namespace ferrule::cpu::FERRULE_ISA
