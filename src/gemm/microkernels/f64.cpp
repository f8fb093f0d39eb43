#include "gemm/microkernels/vectors.h"
#include "simd/doubles.h"

// float64 by a B that is read where it lies. Of the output stage there is only the bias.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

constexpr int kMostRows = 4;
constexpr int kMostVectors = 3;

/// Adds `count` terms from `first` on to a tile of C. `last` counts the 4-byte lanes of its last vector.
template <int Rows, int Vectors, class Lanes>
FERRULE_INLINE void add_tile(const Operands& operands, int64_t row, int64_t column, int64_t first, int64_t count,
                             Lanes last) {
  const auto read = [&](const std::byte* from, int v) FERRULE_INLINED {
    return v + 1 < Vectors ? load<Doubles>(from + v * kVectorBytes) : load<Doubles>(from + v * kVectorBytes, last);
  };
  const std::byte* a = operands.a.data + row * operands.a.row_stride + first * 8;
  const std::byte* b = operands.b + first * operands.b_stride + column * 8;
  Doubles sums[Rows][Vectors] = {};
  for (int64_t k = 0; k < count; ++k, b += operands.b_stride) {
    Doubles weights[Vectors];
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) weights[v] = read(b, v);
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] +=
          load<double>(a + i / Vectors * operands.a.row_stride + k * 8) * weights[i % Vectors];
    }
  }
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    std::byte* c = operands.c.data + (row + r) * operands.c.stride + column * 8;
    const std::byte* before = first > 0       ? c
                              : operands.bias ? static_cast<const std::byte*>(operands.bias) + column * 8
                                              : nullptr;
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Doubles result = before ? sums[r][v] + read(before, v) : sums[r][v];
      v + 1 < Vectors ? store(c + v * kVectorBytes, result) : store(c + v * kVectorBytes, result, last);
    }
  }
}

template <int Vectors, class Lanes>
void add_strip(const Operands& operands, int64_t column, int64_t first, int64_t count, Lanes last) {
  int64_t row = 0;
  for (; row + kMostRows <= operands.m; row += kMostRows)
    add_tile<kMostRows, Vectors>(operands, row, column, first, count, last);
  for (; row < operands.m; ++row) add_tile<1, Vectors>(operands, row, column, first, count, last);
}

void multiply(const Operands& given) {
  const Operands operands = given;  // Stores cannot alias a copy.
  // With many rows, a strip of B stays in the cache for them. With few, it is read once, and so nearly in order.
  const int64_t at_once = operands.m > 2 * kMostRows || operands.n < 32 ? kSummedRows : kSummedRows / 8;
  for (int64_t first = 0; first < operands.a.run / 8; first += at_once) {
    const int64_t count = least(at_once, operands.a.run / 8 - first);
    int64_t column = 0;
    for (; column + kMostVectors * kDoubleLanes <= operands.n; column += kMostVectors * kDoubleLanes) {
      add_strip<kMostVectors>(operands, column, first, count, Whole{});
    }
    for (; column < operands.n; column += kDoubleLanes) {
      add_strip<1>(operands, column, first, count,
                   Part{static_cast<int>(2 * least(kDoubleLanes, operands.n - column))});
    }
  }
}

}  // namespace

extern const Routines f64_by_rows{multiply};

}  // namespace ferrule::gemm::FERRULE_ISA
