#pragma once

#include "simd/vectors.h"

// Transposing matrices, in squares that fill registers. A square at an edge overlaps its neighbour.
namespace ferrule::simd::FERRULE_ISA {

/// Between two rows that are `Size` apart, swaps the blocks of `Size` lanes that lie off the diagonal.
template <int Size, bool Lower>
struct SwapBlocks {
  static constexpr int from(int lane) {
    const bool right = (lane & Size) != 0;
    return Lower ? (right ? kLanes + lane : lane + Size) : (right ? kLanes + lane - Size : lane);
  }
};

template <int Size = kLanes / 2>
FERRULE_INLINE void transpose_square(Floats (&rows)[kLanes]) {
  FERRULE_UNROLL
  for (int r = 0; r < kLanes; ++r) {
    if (r & Size) continue;
    const Floats upper = rows[r];
    rows[r] = shuffle<SwapBlocks<Size, false>>(upper, rows[r + Size]);
    rows[r + Size] = shuffle<SwapBlocks<Size, true>>(upper, rows[r + Size]);
  }
  if constexpr (Size > 1) transpose_square<Size / 2>(rows);
}

/// `Count` vectors of 16 bytes, taken as one list of elements.
template <class T, int Count>
struct Deck {
  static constexpr int kSide = 16 / sizeof(T);
  using Vector [[gnu::vector_size(16)]] = T;
  Vector vectors[Count];

  /// Interleaves the two halves of the list, as a perfect shuffle does with cards. That turns each element's position
  /// by one bit, so as many shuffles as a matrix has bits in its count of rows transpose it.
  template <int Times>
  FERRULE_INLINE void riffle() {
    if constexpr (Times > 1) {
      const Deck old = *this;
      FERRULE_UNROLL
      for (int v = 0; v < Count / 2; ++v) {
        vectors[2 * v] = zip<0>(old.vectors[v], old.vectors[v + Count / 2], lane_list<kSide>());
        vectors[2 * v + 1] = zip<1>(old.vectors[v], old.vectors[v + Count / 2], lane_list<kSide>());
      }
      riffle<Times / 2>();
    }
  }

  template <int Half, int... Lanes>
  FERRULE_INLINE static Vector zip(Vector a, Vector b, LaneList<Lanes...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (Lanes % 2 * kSide + (Half * kSide + Lanes) / 2)...);
  }
};

template <class T>
FERRULE_INLINE void transpose_elements(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) {
      store(to.data + c * to.stride + r * sizeof(T), load<T>(from.data + r * from.stride + c * sizeof(T)));
    }
  }
}

/// `Planes` rows into pixels that follow each other, or the other way. `Planes` is a power of 2.
template <class T, int Planes, bool IntoPixels>
FERRULE_INLINE void transpose_pixels(Source from, Target to, int64_t pixels) {
  using Cards = Deck<T, Planes>;
  for_each_overlapping<Cards::kSide>(pixels, [&](int64_t first) FERRULE_INLINED {
    const auto offset = [&](bool of_pixels, int v, int64_t stride) {
      return of_pixels ? first * Planes * sizeof(T) + v * 16 : first * sizeof(T) + v * stride;
    };
    Cards cards;
    FERRULE_UNROLL
    for (int v = 0; v < Planes; ++v)
      cards.vectors[v] = load<typename Cards::Vector>(from.data + offset(!IntoPixels, v, from.stride));
    cards.template riffle<IntoPixels ? Planes : Cards::kSide>();
    FERRULE_UNROLL
    for (int v = 0; v < Planes; ++v) store(to.data + offset(IntoPixels, v, to.stride), cards.vectors[v]);
  });
}

/// The same for three planes: the way in of most images. Compilers know its shuffles.
template <class T, bool IntoPixels>
FERRULE_INLINE void transpose_three(Source from, Target to, int64_t pixels) {
  using Unaligned [[gnu::aligned(1), gnu::may_alias]] = T;
  const auto in = [&](int plane) { return reinterpret_cast<const Unaligned*>(from.data + plane * from.stride); };
  const auto out = [&](int plane) { return reinterpret_cast<Unaligned*>(to.data + plane * to.stride); };
  const Unaligned* const sources[] = {in(0), in(1), in(2)};
  Unaligned* const targets[] = {out(0), out(1), out(2)};
#pragma omp simd
  for (int64_t i = 0; i < pixels; ++i) {
    FERRULE_UNROLL
    for (int c = 0; c < 3; ++c) {
      if constexpr (IntoPixels) {
        targets[0][3 * i + c] = sources[c][i];
      } else {
        targets[c][i] = sources[0][3 * i + c];
      }
    }
  }
}

/// Returns false unless the pixels follow each other, and have a number of channels that has its own loop.
template <class T, bool IntoPixels>
bool transpose_few_channels(Source from, Target to, int64_t channels, int64_t pixels) {
  if ((IntoPixels ? to.stride : from.stride) != channels * int64_t{sizeof(T)} || pixels * sizeof(T) < 16) return false;
  switch (channels) {
    case 2: transpose_pixels<T, 2, IntoPixels>(from, to, pixels); return true;
    case 3: transpose_three<T, IntoPixels>(from, to, pixels); return true;
    case 4: transpose_pixels<T, 4, IntoPixels>(from, to, pixels); return true;
    default: return false;
  }
}

/// In blocks of `Rows` by `Columns`, which fill whole vectors of 16 bytes.
template <class T, int Rows, int Columns>
void transpose_in_blocks(Source from, Target to, int64_t rows, int64_t columns) {
  constexpr int kSize = sizeof(T);
  const auto move_block = [&](int64_t r, int64_t c) FERRULE_INLINED {
    Deck<T, Rows * Columns * kSize / 16> cards;
    auto* bytes = reinterpret_cast<std::byte*>(&cards);
    const std::byte* source = from.data + r * from.stride + c * kSize;
    FERRULE_UNROLL
    for (int y = 0; y < Rows; ++y, source += from.stride)
      __builtin_memcpy(bytes + y * Columns * kSize, source, Columns * kSize);
    cards.template riffle<Rows>();
    std::byte* target = to.data + c * to.stride + r * kSize;
    FERRULE_UNROLL
    for (int x = 0; x < Columns; ++x, target += to.stride)
      __builtin_memcpy(target, bytes + x * Rows * kSize, Rows * kSize);
  };
  // Strips of rows, so that their cache lines are still there for the next columns.
  constexpr int64_t kStrip = 128;
  for (int64_t strip = 0; strip < rows; strip += kStrip) {
    const int64_t first = least(strip, rows - Rows);
    for_each_overlapping<Columns>(columns, [&](int64_t c) FERRULE_INLINED {
      for_each_overlapping<Rows>(least(kStrip, rows - first),
                                 [&](int64_t r) FERRULE_INLINED { move_block(first + r, c); });
    });
  }
}

template <class T>
void transpose_narrow(Source from, Target to, int64_t rows, int64_t columns) {
  if (transpose_few_channels<T, true>(from, to, rows, columns)) return;
  if (transpose_few_channels<T, false>(from, to, columns, rows)) return;
  constexpr int kSide = sizeof(T) == 1 ? 8 : 16 / sizeof(T);
  constexpr int kWide = 16 / sizeof(T);
  if (rows >= kSide && columns >= kWide) return transpose_in_blocks<T, kSide, kWide>(from, to, rows, columns);
  if (rows >= kWide && columns >= kSide) return transpose_in_blocks<T, kWide, kSide>(from, to, rows, columns);
  transpose_elements<T>(from, to, rows, columns);
}

inline void transpose(Source from, Target to, int64_t rows, int64_t columns) {
  if (rows < kLanes || columns < kLanes || least(rows, columns) == 4)
    return transpose_narrow<uint32_t>(from, to, rows, columns);
  // A source of long rows is likely to be cold, and has more of them than the processor would fetch ahead by itself.
  constexpr int kAhead = 256;
  const bool prefetches = columns * 4 > kAhead;
  for_each_overlapping<kLanes>(columns, [&](int64_t c) FERRULE_INLINED {
    for_each_overlapping<kLanes>(rows, [&](int64_t r) FERRULE_INLINED {
      const std::byte* source = from.data + r * from.stride + c * 4;
      for (int y = 0; prefetches && c % 16 == 0 && y < kLanes; ++y)
        __builtin_prefetch(source + y * from.stride + kAhead, 0, 2);
      Floats square[kLanes];
      FERRULE_UNROLL
      for (int y = 0; y < kLanes; ++y, source += from.stride) square[y] = load(source);
      transpose_square(square);
      std::byte* target = to.data + c * to.stride + r * 4;
      FERRULE_UNROLL
      for (int x = 0; x < kLanes; ++x, target += to.stride) store(target, square[x]);
    });
  });
}

inline void transpose_any(Source from, Target to, int64_t rows, int64_t columns, int64_t size) {
  switch (size) {
    case 1: return transpose_narrow<uint8_t>(from, to, rows, columns);
    case 2: return transpose_narrow<uint16_t>(from, to, rows, columns);
    case 4: return transpose(from, to, rows, columns);
    default: return transpose_narrow<uint64_t>(from, to, rows, columns);
  }
}

struct EveryOther {
  static constexpr int from(int lane) { return 2 * lane + (lane >= kLanes / 2 ? 1 : 0); }
};

inline void take_every_other(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, from.data += from.stride, to.data += to.stride) {
    if (columns < kLanes) {
      for (int64_t i = 0; i < columns; ++i) store(to.data + i * 4, load<uint32_t>(from.data + i * 8));
      continue;
    }
    // The second vector starts one element early, so that nothing past the last one is read.
    for_each_overlapping<kLanes>(columns, [&](int64_t i) FERRULE_INLINED {
      store(to.data + i * 4, shuffle<EveryOther>(load(from.data + i * 8), load(from.data + i * 8 + kVectorBytes - 4)));
    });
  }
}

}  // namespace ferrule::simd::FERRULE_ISA
