#include "simd/moves.h"

#include "simd/halves.h"
#include "simd/narrow.h"

namespace ferrule::simd::FERRULE_ISA {
namespace {

/// Makes each of `count` vectors from the next `Bytes` of the input.
template <int Bytes, class Read>
FERRULE_INLINE void move_vectors(const std::byte* from, std::byte* to, int64_t count, Read read) {
  for (; kInterleaved > 1 && count >= kInterleaved;
       count -= kInterleaved, from += kInterleaved * Bytes, to += kInterleaved * kVectorBytes) {
    decltype(read(from)) vectors[kInterleaved];
    FERRULE_UNROLL
    for (int v = 0; v < kInterleaved; ++v) vectors[v] = read(from + v * Bytes);
    FERRULE_UNROLL
    for (int v = 0; v < kInterleaved; ++v) store(to + v * kVectorBytes, vectors[v]);
  }
  for (int64_t v = 0; v < count; ++v) store(to + v * kVectorBytes, read(from + v * Bytes));
}

void copy_rows(Source from, Target to, int64_t rows, int64_t bytes, uint16_t flip) {
  for (int64_t r = 0; r < rows; ++r, from.data += from.stride, to.data += to.stride) {
    const int64_t i = bytes & -kVectorBytes;
    move_vectors<kVectorBytes>(from.data, to.data, bytes / kVectorBytes,
                               [&](const std::byte* x) { return load<UInt16s>(x) ^ flip; });
    if (i == bytes) continue;
    if (kVectorBytes < 64 && flip == 0) {
      copy_few(to.data + i, from.data + i, bytes - i);
    } else {
      store_bytes(to.data + i, load_bytes<UInt16s>(from.data + i, bytes - i) ^ flip, bytes - i);
    }
  }
}

template <class T>
void widen_rows_of(Source from, Target to, int64_t rows, int64_t columns) {
  constexpr int kCount = kVectorBytes / 2;
  for (int64_t r = 0; r < rows; ++r, from.data += from.stride, to.data += to.stride) {
    const int64_t i = columns & -kCount;
    move_vectors<kCount>(from.data, to.data, columns / kCount,
                         [](const std::byte* x) { return load_widened<T, Int16s>(x); });
    if (i == columns) continue;
    const Part rest{static_cast<int>(columns - i)};
    store_bytes(to.data + 2 * i, load_widened<T, Int16s>(from.data + i, rest), int64_t{2} * rest.count);
  }
}

void widen_rows(Source from, Target to, int64_t rows, int64_t columns, Number number) {
  (number == Number::Int8 ? widen_rows_of<int8_t> : widen_rows_of<uint8_t>)(from, to, rows, columns);
}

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

/// Picks lanes for vector `Index` of three interleaved ones: first from two of them, and then from the third.
template <int Index, bool Third>
struct Interleave {
  static constexpr int from(int lane) {
    const int element = Index * kLanes + lane;
    if (Third) return element % 3 == 2 ? kLanes + element / 3 : lane;
    return element % 3 % 2 * kLanes + element / 3;
  }
};

/// Three planes into pixels: the way in of most images. Returns how many it has done.
int64_t interleave_three(Source from, std::byte* to, int64_t columns) {
  int64_t i = 0;
  for (; i + kLanes <= columns; i += kLanes, to += 3 * kVectorBytes) {
    const Floats a = load(from.data + i * 4);
    const Floats b = load(from.data + i * 4 + from.stride);
    const Floats c = load(from.data + i * 4 + 2 * from.stride);
    store(to, shuffle<Interleave<0, true>>(shuffle<Interleave<0, false>>(a, b), c));
    store(to + kVectorBytes, shuffle<Interleave<1, true>>(shuffle<Interleave<1, false>>(a, b), c));
    store(to + 2 * kVectorBytes, shuffle<Interleave<2, true>>(shuffle<Interleave<2, false>>(a, b), c));
  }
  return i;
}

template <int Half>
struct Zip {
  static constexpr int from(int lane) { return lane % 2 * kLanes + (Half * kLanes + lane) / 2; }
};

/// Two rows into pairs: a shuffle of channels, or of pixels.
void interleave_two(Source from, std::byte* to, int64_t columns) {
  for_each_vector(columns, [&](int64_t i, auto lanes) {
    const Floats a = load(from.data + i * 4, lanes);
    const Floats b = load(from.data + i * 4 + from.stride, lanes);
    store_bytes(to + i * 8, shuffle<Zip<0>>(a, b), least(lanes.count * 8, kVectorBytes));
    if (lanes.count > kLanes / 2)
      store_bytes(to + i * 8 + kVectorBytes, shuffle<Zip<1>>(a, b), lanes.count * 8 - kVectorBytes);
  });
}

struct EveryOther {
  static constexpr int from(int lane) { return 2 * lane + (lane >= kLanes / 2 ? 1 : 0); }
};

void take_every_other(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, from.data += from.stride, to.data += to.stride) {
    int64_t i = 0;
    // The second vector starts one element early, so that nothing past the last one is read.
    for (; i + kLanes <= columns; i += kLanes) {
      store(to.data + i * 4, shuffle<EveryOther>(load(from.data + i * 8), load(from.data + i * 8 + kVectorBytes - 4)));
    }
    for (; i < columns; ++i) store(to.data + i * 4, load<uint32_t>(from.data + i * 8));
  }
}

template <class Height, class Width>
FERRULE_INLINE void transpose_block(Source from, Target to, Height height, Width width) {
  Floats rows[kLanes];
  FERRULE_UNROLL
  for (int r = 0; r < kLanes; ++r, from.data += from.stride)
    rows[r] = r < height.count ? load(from.data, width) : Floats{};
  transpose_square(rows);
  FERRULE_UNROLL
  for (int c = 0; c < kLanes; ++c, to.data += to.stride) {
    if (c == width.count) break;
    store(to.data, rows[c], height);
  }
}

void transpose(Source from, Target to, int64_t rows, int64_t columns) {
  if (rows == 2 && to.stride == 8) return interleave_two(from, to.data, columns);
  if (columns == 2 && from.stride == 8) return take_every_other({from.data, 4}, to, 2, rows);
  const int64_t done = rows == 3 && to.stride == 12 ? interleave_three(from, to.data, columns) : 0;
  // A source of long rows is likely to be cold, and has more of them than the processor would fetch ahead by itself.
  constexpr int kAhead = 256;
  const bool prefetches = columns * 4 > kAhead;
  for (int64_t c = done; c < columns; c += kLanes) {
    for (int64_t r = 0; r < rows; r += kLanes) {
      const Source source{from.data + r * from.stride + c * 4, from.stride};
      for (int y = 0; prefetches && c % 16 == 0 && y < kLanes; ++y)
        __builtin_prefetch(source.data + y * from.stride + kAhead, 0, 2);
      const Target target{to.data + c * to.stride + r * 4, to.stride};
      const Part height{static_cast<int>(least(kLanes, rows - r))};
      const Part width{static_cast<int>(least(kLanes, columns - c))};
      if (height.count == kLanes && width.count == kLanes) {
        transpose_block(source, target, Whole{}, Whole{});
      } else if (kVectorBytes == 64 && height.count * width.count > 3 * kLanes) {
        if constexpr (kVectorBytes == 64) transpose_block(source, target, height, width);
      } else {
        for (int y = 0; y < height.count; ++y) {
          for (int x = 0; x < width.count; ++x) {
            store(target.data + x * to.stride + y * 4, load<uint32_t>(source.data + y * from.stride + x * 4));
          }
        }
      }
    }
  }
}

void interleave_bytes(Source from, std::byte* __restrict to, int64_t pixels) {
#pragma omp simd
  for (int64_t i = 0; i < pixels; ++i) {
    to[3 * i] = from.data[i];
    to[3 * i + 1] = from.data[from.stride + i];
    to[3 * i + 2] = from.data[2 * from.stride + i];
  }
}

void widen_panel(const NarrowPanel& given, int64_t first_row, int64_t rows, float* out) {
  const NarrowPanel panel = given;  // Stores cannot alias a copy.
  const int64_t width = panel.width;
  const int64_t end = first_row + rows;
  for (int64_t first = first_row, block = first_row / panel.block_rows; first < end;
       first = ++block * panel.block_rows) {
    const int64_t block_end = least(end, (block + 1) * panel.block_rows);
    for (int64_t c = 0; c < width; c += kLanes) {
      const Floats scale = load(panel.parameters + 2 * block * width + c);
      const Floats offset = load(panel.parameters + (2 * block + 1) * width + c);
      const auto bytes = [&](int64_t row) { return load_widened<uint8_t>(panel.weights + row * width + c); };
      const auto put = [&](int64_t row, Int32s weights) {
        store(out + (row - first_row) * width + c, fma(to_floats(weights), scale, offset));
      };
      int64_t row = first;
      if (panel.bits == 8) {
        for (; row < block_end; ++row) put(row, bytes(row));
        continue;
      }
      if (row % 2 == 1) put(row++, bytes(first / 2) >> 4);
      for (; row < block_end; row += 2) {
        const Int32s pair = bytes(row >> 1);
        put(row, pair & 15);
        if (row + 1 < block_end) put(row + 1, pair >> 4);
      }
    }
  }
}

void widen_halves(const std::byte* from, int64_t count, Number number, float* to) {
  for (int64_t i = 0; i < count; i += kLanes, from += kVectorBytes / 2) {
    store(to + i, number == Number::Float16 ? load_as<Number::Float16>(from) : load_as<Number::BFloat16>(from));
  }
}

void narrow_halves(const float* from, int64_t count, Number number, std::byte* to) {
  for (int64_t i = 0; i < count; i += kLanes, to += kVectorBytes / 2) {
    store(to, number == Number::Float16 ? to_halves(load(from + i))
                                        : __builtin_convertvector(load<UInt32s>(from + i) >> 16, Halves));
  }
}

void unpack_nibbles(const std::byte* from, int64_t count, Number number, std::byte* to) {
  const int64_t size = size_of(number);
  for (int64_t run = 0; run < count; run += 2 * kNibbleRun) {
    for (int i = 0; i < kNibbleRun; i += kVectorBytes / size) {
      const std::byte* pairs = from + run / 2 + i;
      std::byte* low = to + (run + i) * size;
      if (size == 1) {
        const auto bytes = load<UInt8s>(pairs);
        store(low, ((bytes & 15) ^ 8) - 8);
        store(low + kNibbleRun, ((bytes >> 4) ^ 8) - 8);
      } else {
        const Int16s bytes = load_widened<int8_t, Int16s>(pairs);
        store(low, ((bytes & 15) ^ 8) - 8);
        store(low + 2 * kNibbleRun, bytes >> 4);
      }
    }
  }
}

}  // namespace

extern const MoveKernels kMoves{copy_rows,   widen_rows,   transpose,     take_every_other, interleave_bytes,
                                widen_panel, widen_halves, narrow_halves, unpack_nibbles};

}  // namespace ferrule::simd::FERRULE_ISA
