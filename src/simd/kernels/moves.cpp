#include "simd/moves.h"

#include "simd/halves.h"
#include "simd/kernels/transposes.h"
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
    if (i > 0 && bytes % 2 == 0) {
      store(to.data + bytes - kVectorBytes, load<UInt16s>(from.data + bytes - kVectorBytes) ^ flip);
    } else if (kVectorBytes < 64 && flip == 0) {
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

extern const MoveKernels kMoves{copy_rows,   widen_rows,   transpose,     transpose_any, take_every_other,
                                widen_panel, widen_halves, narrow_halves, unpack_nibbles};

}  // namespace ferrule::simd::FERRULE_ISA
