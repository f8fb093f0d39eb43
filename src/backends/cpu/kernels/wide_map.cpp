#include "backends/cpu/kernels/map_rows.h"
#include "simd/doubles.h"

// Elementwise work on float64, int32 and int64, and the functions of floats that need float64 on the way.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

using HalfFloats = float __attribute__((vector_size(kVectorBytes / 2)));
using HalfInt32s = int32_t __attribute__((vector_size(kVectorBytes / 2)));

/// `Function` takes one `Vector` or two. Lanes past the end of a row hold ones, which no function is slow on.
template <class Vector, class Function>
[[gnu::flatten]] void map_wide(const Map& map) {
  using Element = decltype(+Vector{}[0]);
  constexpr int64_t kSize = sizeof(Vector);
  constexpr bool kIsBinary = requires(Vector x) { Function{}(x, x); };
  const int64_t bytes = map.columns * int64_t{sizeof(Element)};
  const bool repeats[] = {map.in[0].repeats, kIsBinary && map.in[1].repeats};
  const auto apply = [](Vector a, [[maybe_unused]] Vector b) {
    if constexpr (kIsBinary) {
      return Function{}(a, b);
    } else {
      return Function{}(a);
    }
  };
  for_each_row(map, [&](const std::byte* a, const std::byte* b, std::byte* out) {
    if (!kIsBinary) b = a;
    // An operand that repeats is read from a vector of copies, with a step of 0.
    const Vector copies[] = {load<Element>(a) - Vector{}, load<Element>(b) - Vector{}};
    if (repeats[0]) a = reinterpret_cast<const std::byte*>(&copies[0]);
    if (repeats[1]) b = reinterpret_cast<const std::byte*>(&copies[1]);
    const int64_t steps[] = {repeats[0] ? 0 : kSize, repeats[1] ? 0 : kSize};
    int64_t left = bytes;
    for (; left >= kSize; left -= kSize, a += steps[0], b += steps[1], out += kSize) {
      store(out, apply(load<Vector>(a), load<Vector>(b)));
    }
    if (left == 0) return;
    const auto rest = [&](const std::byte* from) {
      Vector x = Vector{} + 1;
      FERRULE_UNROLL
      for (int i = 0; i + 1 < kSize / int64_t{sizeof(Element)}; ++i) {
        if (i * int64_t{sizeof(Element)} < left) x[i] = load<Element>(from + i * sizeof(Element));
      }
      return x;
    };
    const Vector result = apply(rest(a), rest(b));
    copy_few<kSize>(out, &result, left);
  });
}

template <class Vector, class Function>
MapKernel kernel(Function /*function*/) {
  return map_wide<Vector, Function>;
}

/// No processor divides vectors of integers, but float64 gives the exact quotient of two that have 32 bits.
FERRULE_INLINE HalfInt32s quotient(HalfInt32s a, HalfInt32s b) {
  const HalfInt32s is_special = (b == 0) | (b == -1);
  const Doubles exact = __builtin_convertvector(a, Doubles) / __builtin_convertvector(is_special ? 1 : b, Doubles);
  return is_special ? -a & b : __builtin_convertvector(exact, HalfInt32s);
}

FERRULE_INLINE Int64s quotient(Int64s a, Int64s b) {
  constexpr int64_t kHalfRange = int64_t{1} << 30;
  if (all_lanes((((a + kHalfRange) | (b + kHalfRange)) & -2 * kHalfRange) == 0)) {
    return __builtin_convertvector(
        quotient(__builtin_convertvector(a, HalfInt32s), __builtin_convertvector(b, HalfInt32s)), Int64s);
  }
  for (int i = 0; i < kDoubleLanes; ++i) a[i] = b[i] == 0 ? 0 : b[i] == -1 ? -a[i] : a[i] / b[i];
  return a;
}

/// In float32, the logarithm's rounding would grow with the exponent.
FERRULE_INLINE HalfFloats power(HalfFloats base, HalfFloats exponent) {
  const Doubles x = __builtin_convertvector(base, Doubles);
  const Doubles y = __builtin_convertvector(exponent, Doubles);
  const auto is_zero = (x == 0) & (y > 0) & (bits_as<Int64s>(x) >= 0);
  if (!all_lanes((((x > 0) & (x < __builtin_inf())) | is_zero) & (abs(y) < __builtin_inf()))) [[unlikely]] {
    for (int i = 0; i < kDoubleLanes; ++i) base[i] = __builtin_powf(base[i], exponent[i]);
    return base;
  }
  return __builtin_convertvector(is_zero ? x : exp(y * log(is_zero ? splat(1.0) : x)), HalfFloats);
}

template <class V>
ArithmeticKernels arithmetic(MapKernel divide) {
  return {.add = kernel<V>([](V a, V b) { return a + b; }),
          .subtract = kernel<V>([](V a, V b) { return a - b; }),
          .multiply = kernel<V>([](V a, V b) { return a * b; }),
          .divide = divide};
}

}  // namespace

void add_wide_map(Kernels& kernels) {
  using V = Doubles;
  MapKernels& map = kernels.map;
  map.power = kernel<HalfFloats>([](HalfFloats a, HalfFloats b) { return power(a, b); });
  map.int32s = arithmetic<Int32s>(kernel<HalfInt32s>([](HalfInt32s a, HalfInt32s b) { return quotient(a, b); }));
  map.int64s = arithmetic<Int64s>(kernel<Int64s>([](Int64s a, Int64s b) { return quotient(a, b); }));
  map.doubles = arithmetic<V>(kernel<V>([](V a, V b) { return a / b; }));
  // Comparing `a` with itself passes a NaN on.
  map.doubles.minimum = kernel<V>([](V a, V b) { return (a < b) | (a != a) ? a : b; });  // NOLINT(*-redundant-*)
  map.doubles.maximum = kernel<V>([](V a, V b) { return (a > b) | (a != a) ? a : b; });  // NOLINT(*-redundant-*)
  map.of_doubles = {.exp = kernel<V>([](V x) { return exp(x); }),
                    .log = kernel<V>([](V x) { return log(x); }),
                    .sin = kernel<V>([](V x) { return shifted_sine<0>(x); }),
                    .cos = kernel<V>([](V x) { return shifted_sine<1>(x); }),
                    .tanh = kernel<V>([](V x) { return tanh(x); }),
                    .sigmoid = kernel<V>([](V x) { return 1 / (exp(-x) + 1); })};
}

}  // namespace ferrule::cpu::FERRULE_ISA
