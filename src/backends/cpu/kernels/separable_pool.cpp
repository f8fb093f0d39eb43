#include "backends/cpu/kernels/family.h"
#include "simd/narrow.h"

// Each output line is made in a row of scratch memory, which has the padding at its ends:
//
//     input lines    a0 a1 a2 a3 a4          fold down      -  f0 f1 f2 f3 f4  -
//                    b0 b1 b2 b3 b4          fold across    r0 r1 r2 r3 r4          r0 folds -, f0 and f1
//
// In the second step, a tap is the whole row moved on by a pixel. So a vector may hold several pixels.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

template <class T>
struct Maximum {
  using Element = T;
  using Stored = T;
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr T kIdentity = T(0.5) != 0 ? T(-kInfinity) : T(-1) > 0 ? T(0) : T(1 << (8 * sizeof(T) - 1));

  FERRULE_INLINE static Vector read(const std::byte* x) { return load<Vector>(x); }
  FERRULE_INLINE static Vector combine(Vector a, Vector b) {
    if constexpr (T(0.5) != 0) {
      return max_or_nan(a, b);
    } else {
      return a > b ? a : b;
    }
  }
};

template <class T>
struct Sum {
  using Element = float;
  using Stored = T;
  using Vector = Floats;
  static constexpr float kIdentity = 0;

  FERRULE_INLINE static Floats read(const std::byte* x) { return load_floats<T>(x, Whole{}); }
  FERRULE_INLINE static Floats combine(Floats a, Floats b) { return a + b; }
};

/// A division, since a rounded reciprocal would turn the many exact ties of quantised averages either way.
[[gnu::noinline]] void divide(const std::byte* sums, const std::byte* divisors, float line_divisor, int64_t count,
                              const OutputStage& given, std::byte* out) {
  const OutputStage output_stage = given;  // Stores cannot alias a copy.
  const auto write = [&](int64_t i, auto lanes) FERRULE_INLINED {
    const Floats average = load(sums + i * 4) / (load(divisors + i * 4) * line_divisor);
    if (output_stage.number == Number::Float) return store(out + i * 4, average, lanes);
    store_rounded(out + i * size_of(output_stage.number), average, output_stage, lanes);
  };
  if (count < kLanes) return write(0, Part{static_cast<int>(count)});
  for_each_overlapping<kLanes>(count, [&](int64_t i) FERRULE_INLINED { write(i, Whole{}); });
}

template <class Folding>
class Pooler {
 public:
  FERRULE_INLINE Pooler(const Slide& slide, const SeparablePool& pool) : slide_(slide), pool_(pool) {}

  FERRULE_INLINE void run() const {
    for (int64_t first = 0; first < slide_.out_pixels; first += pool_.pixels) {
      const int64_t pixels = least(pool_.pixels, slide_.out_pixels - first);
      if (kAverages) spread_divisors(first, pixels);
      // All the lines take one step before any takes the next, so that no load waits for a store that it straddles.
      for (int64_t top = 0; top < slide_.line_count; top += pool_.lines) {
        const int64_t lines = least(pool_.lines, slide_.line_count - top);
        for (int64_t y = 0; y < lines; ++y) fold_down(top + y, first, pixels, row(y));
        for (int64_t y = 0; y < lines; ++y) fold_across(top + y, first, pixels, row(y));
      }
    }
  }

 private:
  using Vector = typename Folding::Vector;
  using Element = typename Folding::Element;
  static constexpr int64_t kSize = sizeof(Element);
  static constexpr int64_t kStoredSize = sizeof(typename Folding::Stored);
  static constexpr int kCount = kVectorBytes / kSize;
  static constexpr bool kAverages = Folding::kIdentity == 0 && Element(0.5) != 0;

  FERRULE_INLINE std::byte* row(int64_t index) const { return pool_.scratch.data + index * pool_.scratch.stride; }
  FERRULE_INLINE std::byte* divisors() const { return row(pool_.lines); }
  FERRULE_INLINE std::byte* spare() const { return row(pool_.lines + 1); }

  FERRULE_INLINE void spread_divisors(int64_t first, int64_t pixels) const {
    if (slide_.channels == 1) return void(__builtin_memcpy(divisors(), pool_.pixel_divisors + first, pixels * 4));
    for (int64_t p = 0; p < pixels; ++p)
      fill(divisors() + p * slide_.channels * 4, slide_.channels * 4, splat(pool_.pixel_divisors[first + p]));
  }

  /// It may write up to a vector more.
  template <class Filler>
  FERRULE_INLINE static void fill(std::byte* to, int64_t bytes, Filler filler) {
    for (int64_t at = 0; at < bytes; at += kVectorBytes) store(to + at, filler);
  }

  /// Calls `write(i, the fold of read(tap, i))` for vectors that cover `count` elements, which is at least one vector.
  /// Several go together, or each would wait for its own last step.
  template <class Read, class Write>
  FERRULE_INLINE static void fold(int64_t taps, int64_t count, Read read, Write write) {
    const auto fold_at = [&]<int Vectors>(int64_t first, auto place) FERRULE_INLINED {
      Vector results[Vectors];
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) results[v] = read(0, place(first + v * kCount));
      for (int64_t tap = 1; tap < taps; ++tap) {
        FERRULE_UNROLL
        for (int v = 0; v < Vectors; ++v)
          results[v] = Folding::combine(read(tap, place(first + v * kCount)), results[v]);
      }
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) write(place(first + v * kCount), results[v]);
    };
    int64_t i = 0;
    for (; i + 4 * kCount <= count; i += 4 * kCount) fold_at.template operator()<4>(i, [](int64_t at) { return at; });
    for (; i < count; i += 2 * kCount)
      fold_at.template operator()<2>(i, [&](int64_t at) { return least(at, count - kCount); });
  }

  FERRULE_INLINE void fold_down(int64_t y, int64_t first, int64_t pixels, std::byte* out) const {
    const std::byte* const* lines = slide_.lines + y * slide_.height;
    int64_t height = slide_.height;
    for (; height > 0 && !lines[0]; --height) ++lines;
    while (height > 0 && !lines[height - 1]) --height;
    // Of the pixels that the windows see, those from `begin` to `end` are no padding.
    const int64_t left = first * slide_.stride - slide_.pad;
    const int64_t seen = (pixels - 1) * slide_.stride + (slide_.width - 1) * slide_.dilation + 1;
    const int64_t begin = height == 0 ? seen : least(left < 0 ? -left : 0, seen);
    const int64_t end = -least(-least(slide_.in_pixels - left, seen), -begin);
    const int64_t pixel_bytes = slide_.channels * kSize;
    const Vector identity = Folding::kIdentity - Vector{};
    fill(out, begin * pixel_bytes, identity);

    const auto zero_points = static_cast<float>(slide_.zero_point * height);
    const bool is_one_run = slide_.in_pixel_stride == slide_.channels * kStoredSize;
    const int64_t run = is_one_run ? (end - begin) * slide_.channels : slide_.channels;
    for (int64_t p = begin; p < end; p += is_one_run ? end - begin : 1) {
      const int64_t offset = (left + p) * slide_.in_pixel_stride;
      const auto write = [&](int64_t i, Vector x) FERRULE_INLINED {
        if constexpr (kStoredSize < kSize) x -= zero_points;
        store(out + p * pixel_bytes + i * kSize, x);
      };
      if (run >= kCount) {
        fold(
            height, run,
            [&](int64_t tap, int64_t i)
                FERRULE_INLINED { return Folding::read(lines[tap] + offset + i * kStoredSize); },
            write);
        continue;
      }
      Vector result = identity;
      for (int64_t tap = 0; tap < height; ++tap) {
        const auto few = load_bytes<UInt8s>(lines[tap] + offset, run * kStoredSize);
        result = Folding::combine(Folding::read(reinterpret_cast<const std::byte*>(&few)), result);
      }
      write(0, result);
    }
    fill(out + end * pixel_bytes, (seen - end) * pixel_bytes, identity);
  }

  struct Evens {
    static constexpr int from(int lane) { return 2 * lane; }
  };

  /// Writes the folds of `pixels` windows one after the other. If they are less than a vector, it writes a whole one.
  FERRULE_INLINE void fold_windows(const std::byte* in, int64_t pixels, std::byte* out) const {
    const int64_t channels = slide_.channels;
    const int64_t tap_bytes = slide_.dilation * channels * kSize;
    const int64_t step = slide_.stride * channels * kSize;
    const auto at_least_a_vector = [](int64_t count) { return count < kCount ? kCount : count; };
    const auto write = [&](int64_t i, Vector x) FERRULE_INLINED { store(out + i * kSize, x); };
    if (slide_.stride == 1 || channels >= kCount) {
      const int64_t together = slide_.stride == 1 ? pixels : 1;
      for (int64_t p = 0; p < pixels; p += together, in += step, out += channels * kSize) {
        fold(
            slide_.width, at_least_a_vector(together * channels),
            [&](int64_t tap, int64_t i) FERRULE_INLINED { return load<Vector>(in + tap * tap_bytes + i * kSize); },
            write);
      }
      return;
    }
    if constexpr (kSize == 4) {
      if (step == 8) {
        const auto read = [&](int64_t tap, int64_t i) FERRULE_INLINED {
          const std::byte* pair = in + tap * tap_bytes + i * 8;
          return shuffle<Evens>(load(pair), load(pair + kVectorBytes));
        };
        return fold(slide_.width, at_least_a_vector(pixels), read, write);
      }
    }
    // A vector for each pixel, whose spare lanes the next pixel overwrites.
    fold(
        slide_.width, pixels * kCount,
        [&](int64_t tap, int64_t i) FERRULE_INLINED { return load<Vector>(in + tap * tap_bytes + i / kCount * step); },
        [&](int64_t i, Vector x) FERRULE_INLINED { store(out + i / kCount * channels * kSize, x); });
  }

  FERRULE_INLINE void fold_across(int64_t y, int64_t first, int64_t pixels, const std::byte* in) const {
    const int64_t channels = slide_.channels;
    std::byte* out = slide_.out.data + y * slide_.out.stride + first * slide_.out_pixel_stride;
    const bool is_one_run = slide_.out_pixel_stride == channels * size_of(slide_.output_stage.number);
    const bool writes_no_more =
        slide_.stride == 1 || channels >= kCount || (kSize == 4 && slide_.stride * channels == 2);
    const bool is_final = !kAverages && is_one_run && writes_no_more && pixels * channels >= kCount;
    fold_windows(in, pixels, is_final ? out : spare());
    const int64_t together = is_one_run ? pixels : 1;
    for (int64_t p = 0; p < pixels && !is_final; p += together, out += slide_.out_pixel_stride) {
      const int64_t at = p * channels * kSize;
      if constexpr (kAverages) {
        divide(spare() + at, divisors() + at, pool_.line_divisors[y], together * channels, slide_.output_stage, out);
      } else {
        __builtin_memcpy(out, spare() + at, together * channels * kSize);
      }
    }
  }

  // Stores cannot alias a copy.
  const Slide slide_;
  const SeparablePool pool_;
};

template <class Folding>
void pool_with(const Slide& slide, const SeparablePool& pool) {
  Pooler<Folding>(slide, pool).run();
}

void separable_pool(const Slide& slide, const SeparablePool& pool) {
  with_type(slide.number, [&]<class T>(T /*type*/) {
    if constexpr (sizeof(T) == 1 || T(0.5) != 0)
      (pool.line_divisors ? pool_with<Sum<T>> : pool_with<Maximum<T>>)(slide, pool);
  });
}

}  // namespace

void add_separable_pool(Kernels& kernels) { kernels.separable_pool = separable_pool; }

}  // namespace ferrule::cpu::FERRULE_ISA
