#include "gemm/microkernels/vectors.h"

// One row of floats by a B that is read where it lies, since packing would touch each element as often as the product
// does. There is no bias, addend or output stage.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

/// Each result is a dot product with a column.
void by_columns(const Operands& given) {
  const Operands operands = given;  // Stores cannot alias a copy.
  for (int64_t column = 0; column < operands.n; ++column) {
    const std::byte* b = operands.b + column * operands.b_stride;
    Floats accumulator{};
    for_each_vector(operands.a.run / 4, [&](int64_t k, auto lanes) {
      accumulator = fma(load(operands.a.data + k * 4, lanes), load(b + k * 4, lanes), accumulator);
    });
    store(operands.c.data + column * 4, sum_lanes(accumulator));
  }
}

/// The result is a weighted sum of the rows, taken a few at a time. That reads memory in order, and rounds less than
/// one long sum does.
void by_rows(const Operands& given) {
  const Operands operands = given;  // Stores cannot alias a copy.
  constexpr int64_t kRowsAtOnce = 16;
  const int64_t rows = operands.a.run / 4;
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t end = least(first + kRowsAtOnce, rows);
    for_each_vector(operands.n, [&](int64_t column, auto lanes) {
      const auto term = [&](int64_t k) {
        return load<float>(operands.a.data + k * 4) * load(operands.b + k * operands.b_stride + column * 4, lanes);
      };
      Floats even{};
      Floats odd{};
      int64_t k = first;
      for (; k + 2 <= end; k += 2) {
        even += term(k);
        odd += term(k + 1);
      }
      if (k < end) even += term(k);
      std::byte* c = operands.c.data + column * 4;
      store(c, even + odd + (first == 0 ? Floats{} : load(c, lanes)), lanes);
    });
  }
}

}  // namespace

extern const Routines unpacked_by_columns{by_columns};
extern const Routines unpacked_by_rows{by_rows};

}  // namespace ferrule::gemm::FERRULE_ISA
