#include "backends/emulated_bfloat16.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/kernel_set.h"
#include "base/arithmetic.h"
#include "tensor/half.h"

namespace ferrule::testing {
namespace {

using cpu::Dot;

void narrow_rows(cpu::Source from, cpu::Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    const auto* in = reinterpret_cast<const float*>(from.data + r * from.stride);
    std::transform(in, in + columns, reinterpret_cast<uint16_t*>(to.data + r * to.stride), to_bfloat16);
  }
}

float sum_of_products(const Dot& dot, int64_t row, int64_t column, int64_t width) {
  const cpu::Patches& a = dot.patches;
  const std::byte* first = a.data + row / a.rows_per_line * a.line_stride + row % a.rows_per_line * a.row_stride;
  const auto* weights = reinterpret_cast<const uint16_t*>(dot.panel) + 2 * column;
  float sum = dot.bias ? static_cast<const float*>(dot.bias)[column] : 0;
  for (int64_t run = 0; run < a.outer.count * a.inner.count; ++run) {
    const auto* pair = reinterpret_cast<const uint16_t*>(first + run / a.inner.count * a.outer.stride +
                                                         run % a.inner.count * a.inner.stride);
    for (int64_t k = 0; k < a.run / 4; ++k, pair += 2, weights += 2 * width) {
      for (const int half : {1, 0})
        sum = std::fma(bfloat16_to_float(pair[half]), bfloat16_to_float(weights[half]), sum);
    }
  }
  return sum;
}

void multiply(const Dot& dot) {
  const int64_t width = round_up(dot.columns, cpu::kernels_for(available_isas().back()).lanes);
  for (int64_t r = 0; r < dot.rows; ++r) {
    for (int64_t c = 0; c < dot.columns; ++c) {
      float sum = sum_of_products(dot, r + dot.patches.first_row, c, width);
      if (dot.addend.data) sum += reinterpret_cast<const float*>(dot.addend.data + r * dot.addend.stride)[c];
      reinterpret_cast<float*>(dot.out.data + r * dot.out.stride)[c] =
          std::min(std::max(sum, dot.finish.lowest), dot.finish.highest);
    }
  }
}

}  // namespace

cpu::Kernels with_emulated_bfloat16(cpu::Kernels kernels) {
  kernels.half = {{multiply, {cpu::Number::Half, 2}, 4 * kernels.lanes}, INT64_MAX, narrow_rows};
  return kernels;
}

}  // namespace ferrule::testing
