#include "backends/cpu/kernels/map_rows.h"

// Minima and maxima of integers as they are stored. Those with one scale are in the order of their real values.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

template <class T, bool Largest>
struct Extreme {
  using Element = T;
  template <int Bytes>
  struct Of {
    using Vector [[gnu::vector_size(Bytes)]] = T;
  };

  template <class V>
  FERRULE_INLINE static V pick(V a, V b) {
    return (Largest ? a > b : a < b) ? a : b;
  }

  /// Calls `use(a vector's type)` with the widest that a row fills. Overlapping vectors then cover it.
  template <class Use>
  FERRULE_INLINE static void with_vector(int64_t bytes, Use use) {
    if (bytes >= kVectorBytes) return use(typename Of<kVectorBytes>::Vector{});
    if (kVectorBytes > 16 && bytes >= 16) return use(typename Of<16>::Vector{});
    use(T{});
  }

  static void map(const Map& given) {
    const Map job = given;  // Stores cannot alias a copy.
    const int64_t bytes = job.columns * sizeof(T);
    with_vector(bytes, [&]<class V>(V /*type*/) {
      for_each_row(job, [&](const std::byte* a, const std::byte* b, std::byte* out) {
        const auto fill = [&](auto compute) FERRULE_INLINED { fill_overlapping<sizeof(V)>(out, bytes, compute); };
        if (!job.in[0].repeats && !job.in[1].repeats)
          return fill([&](int64_t i) { return pick(load<V>(a + i), load<V>(b + i)); });
        const V repeated = V{} + load<T>(job.in[0].repeats ? a : b);
        fill([repeated, row = job.in[0].repeats ? b : a](int64_t i) { return pick(load<V>(row + i), repeated); });
      });
    });
  }

  template <class V>
  FERRULE_INLINE static T of_lanes(V x) {
    if constexpr (sizeof(V) == sizeof(T)) {
      return load<T>(&x);
    } else if constexpr (sizeof(V) > 16) {
      using Half = typename Of<sizeof(V) / 2>::Vector;
      return of_lanes(pick(load<Half>(&x), load<Half>(reinterpret_cast<const std::byte*>(&x) + sizeof(Half))));
    } else {
      using Longs = uint64_t __attribute__((vector_size(16)));
      x = pick(x, bits_as<V>(__builtin_shufflevector(bits_as<Longs>(x), Longs{}, 1, 0)));
      FERRULE_UNROLL
      for (int bits = 32; bits >= 8 * int{sizeof(T)}; bits /= 2) x = pick(x, bits_as<V>(bits_as<Longs>(x) >> bits));
      return x[0];
    }
  }

  static void of_rows(Source x, int64_t rows, int64_t columns, std::byte* out) {
    const int64_t bytes = columns * sizeof(T);
    with_vector(bytes, [&]<class V>(V /*type*/) {
      for (int64_t r = 0; r < rows; ++r, x.data += x.stride) {
        V best = load<V>(x.data + bytes - sizeof(V));
        for (int64_t i = 0; i + int64_t{sizeof(V)} < bytes; i += sizeof(V)) best = pick(best, load<V>(x.data + i));
        store(out + r * sizeof(T), of_lanes(best));
      }
    });
  }

  /// A few rows at a time, which reads memory nearly in order.
  static void of_columns(Source x, int64_t rows, int64_t columns, std::byte* out) {
    constexpr int64_t kAtOnce = 16;
    with_vector(columns * sizeof(T), [&]<class V>(V /*type*/) {
      for (int64_t first = 0; first < rows; first += kAtOnce) {
        const int64_t end = least(first + kAtOnce, rows);
        for_each_overlapping<sizeof(V)>(columns * sizeof(T), [&](int64_t i) FERRULE_INLINED {
          V best = load<V>(first == 0 ? x.data + i : out + i);
          for (int64_t r = first; r < end; ++r) best = pick(best, load<V>(x.data + r * x.stride + i));
          store(out + i, best);
        });
      }
    });
  }

  static constexpr ExtremeKernels kKernels{map, of_rows, of_columns};
};

template <class T>
const ExtremeKernels* either(bool largest) {
  return largest ? &Extreme<T, true>::kKernels : &Extreme<T, false>::kKernels;
}

const ExtremeKernels* extremes(Number number, bool largest) {
  switch (number) {
    case Number::Int8: return either<int8_t>(largest);
    case Number::UInt8: return either<uint8_t>(largest);
    case Number::Int16: return either<int16_t>(largest);
    case Number::Int32: return either<int32_t>(largest);
    case Number::Int64: return either<int64_t>(largest);
    default: return nullptr;
  }
}

}  // namespace

void add_extremes(Kernels& kernels) { kernels.map.extremes = extremes; }

}  // namespace ferrule::cpu::FERRULE_ISA
