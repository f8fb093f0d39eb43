#include "gemm/microkernels/vectors.h"
#include "simd/halves.h"

// A few rows of floats by a B that is read where it lies, since packing would touch each element about as often as the
// product does. A decoder reads its KV cache so. There is no bias, addend or output stage, and a row's results do not
// depend on the other rows.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

/// Each row has four accumulators, and a register for its operand.
constexpr int kMostRows = kRegisters == 32 ? 4 : 3;

template <int Odd>
struct EveryOther {
  /// In each four lanes: two of the first vector's, then two of the second's.
  static constexpr int from(int lane) { return lane / 4 * 4 + lane % 2 * 2 + Odd + lane / 2 % 2 * kLanes; }
};

/// The first four lanes of the result are the sums of the lanes of each vector.
FERRULE_INLINE Floats sum_each(const Floats (&x)[4]) {
  const auto halve = [](Floats a, Floats b) { return shuffle<EveryOther<0>>(a, b) + shuffle<EveryOther<1>>(a, b); };
  Floats sums = halve(halve(x[0], x[1]), halve(x[2], x[3]));
  if constexpr (kLanes > 8) sums += shuffle<Partner<8 % kLanes>>(sums, sums);
  if constexpr (kLanes > 4) sums += shuffle<Partner<4 % kLanes>>(sums, sums);
  return sums;
}

/// Each result is a dot product with a column.
template <Number Stored>
struct ByColumns {
  template <int Rows>
  [[gnu::flatten]] static void run(const Operands& operands, const std::byte* a, std::byte* c) {
    constexpr int64_t kSize = size_of(Stored);
    const int64_t a_stride = operands.a.row_stride;
    const int64_t depth = operands.a.run / 4;
    for (int64_t first = 0; first < operands.n; first += 4) {
      const int64_t count = least(operands.n - first, 4);
      const std::byte* columns[4];
      FERRULE_UNROLL
      for (int i = 0; i < 4; ++i) columns[i] = operands.b + (first + least(i, count - 1)) * operands.b_stride;
      Floats accumulators[Rows][4] = {};
      for_each_vector(depth, [&](int64_t k, auto lanes) {
        FERRULE_UNROLL
        for (int line = 0; line < 4 * kLanes * kSize; line += 64) {
          __builtin_prefetch(columns[0] + 4 * k * kSize + kPrefetchDistance + line);
        }
        Floats x[Rows];
        FERRULE_UNROLL
        for (int r = 0; r < Rows; ++r) x[r] = load(a + r * a_stride + k * 4, lanes);
        FERRULE_UNROLL
        for (int i = 0; i < 4; ++i) {
          const Floats b = load_as<Stored>(columns[i] + k * kSize, lanes);
          FERRULE_UNROLL
          for (int r = 0; r < Rows; ++r) accumulate(accumulators[r][i], x[r], b);
        }
      });
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Floats sums = sum_each(accumulators[r]);
        std::byte* out = c + r * operands.c.stride + first * 4;
        if (count == 4) {
          store(out, __builtin_shufflevector(sums, sums, 0, 1, 2, 3));
        } else {
          store(out, sums, Part{static_cast<int>(count)});
        }
      }
    }
  }
};

/// The result is a weighted sum of B's rows, taken a few at a time. That reads memory nearly in order, and rounds
/// less than one long sum does.
template <Number Stored>
struct ByRows {
  template <int Rows, int Vectors, class Lanes>
  FERRULE_INLINE static void add_strip(const Operands& operands, const std::byte* a, std::byte* c, int64_t first,
                                       int64_t count, int64_t column, Lanes lanes) {
    constexpr int64_t kSize = size_of(Stored);
    const int64_t a_stride = operands.a.row_stride;
    const int64_t b_stride = operands.b_stride;
    const std::byte* b = operands.b + first * b_stride + column * kSize;
    const int64_t ahead = count == kSummedRows ? kSummedRows * b_stride : 256;
    Floats accumulators[Rows][Vectors] = {};
    for (int64_t k = first, end = least(first + count, operands.a.run / 4); k < end; ++k, b += b_stride) {
      FERRULE_UNROLL
      for (int line = 0; line < Vectors * kLanes * kSize; line += 64) {
        __builtin_prefetch(b + ahead + line);
      }
      Floats x[Rows];
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) x[r] = splat(load<float>(a + r * a_stride + k * 4));
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Floats values = load_as<Stored>(b + v * kLanes * kSize, lanes);
        FERRULE_UNROLL
        for (int r = 0; r < Rows; ++r) accumulate(accumulators[r][v], x[r], values);
      }
    }
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      std::byte* out = c + i / Vectors * operands.c.stride + (column + i % Vectors * kLanes) * 4;
      store(out, accumulators[i / Vectors][i % Vectors] + (first == 0 ? Floats{} : load(out, lanes)), lanes);
    }
  }

  template <int Rows>
  static void run(const Operands& operands, const std::byte* a, std::byte* c) {
    // Long rows are each a stream of their own, of which a core can follow only a few.
    const int64_t count = operands.n <= 256 ? kSummedRows : kSummedRows / 8;
    for (int64_t first = 0; first < operands.a.run / 4; first += count) {
      int64_t column = 0;
      for (; column + 4 * kLanes <= operands.n; column += 4 * kLanes) {
        add_strip<Rows, 4>(operands, a, c, first, count, column, Whole{});
      }
      for (; column + kLanes <= operands.n; column += kLanes)
        add_strip<Rows, 1>(operands, a, c, first, count, column, Whole{});
      if (column < operands.n) {
        add_strip<Rows, 1>(operands, a, c, first, count, column, Part{static_cast<int>(operands.n - column)});
      }
    }
  }
};

template <class Kernel, int Rows = kMostRows>
FERRULE_INLINE void run_tile(const Operands& operands, int64_t row, int64_t rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return run_tile<Kernel, Rows - 1>(operands, row, rows);
  }
  Kernel::template run<Rows>(operands, operands.a.data + row * operands.a.row_stride,
                             operands.c.data + row * operands.c.stride);
}

template <class Kernel>
void multiply(const Operands& given) {
  const Operands operands = given;  // Stores cannot alias a copy.
  for (int64_t row = 0; row < operands.m;) {
    const int64_t left = operands.m - row;
    // A tile of one row would wait for its accumulators.
    const int64_t rows = left == kMostRows + 1 ? kMostRows - 1 : least(left, kMostRows);
    run_tile<Kernel>(operands, row, rows);
    row += rows;
  }
}

}  // namespace

extern const Routines unpacked_by_columns{multiply<ByColumns<Number::Float>>};
extern const Routines unpacked_by_rows{multiply<ByRows<Number::Float>>};
extern const Routines unpacked_f16_columns{multiply<ByColumns<Number::Float16>>};
extern const Routines unpacked_f16_rows{multiply<ByRows<Number::Float16>>};
extern const Routines unpacked_s8_columns{multiply<ByColumns<Number::Int8>>};
extern const Routines unpacked_s8_rows{multiply<ByRows<Number::Int8>>};

}  // namespace ferrule::gemm::FERRULE_ISA
