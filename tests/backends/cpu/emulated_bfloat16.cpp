#include "backends/cpu/emulated_bfloat16.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/kernel_set.h"
#include "base/arithmetic.h"
#include "base/half.h"
#include "gemm/library.h"

namespace ferrule::testing {
namespace {

using gemm::Operands;

constexpr int kLanes = 8;

void narrow_rows(cpu::Source from, cpu::Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    const auto* in = reinterpret_cast<const float*>(from.data + r * from.stride);
    std::transform(in, in + columns, reinterpret_cast<uint16_t*>(to.data + r * to.stride), to_bfloat16);
  }
}

float sum_of_products(const Operands& operands, int64_t row, int64_t column, int64_t width) {
  const gemm::ImplicitIm2col& a = operands.a;
  const std::byte* first = a.data + row / a.rows_per_line * a.line_stride + row % a.rows_per_line * a.row_stride;
  const auto* weights = reinterpret_cast<const uint16_t*>(operands.b) + 2 * column;
  float sum = operands.bias ? static_cast<const float*>(operands.bias)[column] : 0;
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

void multiply(const Operands& operands) {
  const int64_t width = round_up(operands.n, kLanes);
  for (int64_t r = 0; r < operands.m; ++r) {
    for (int64_t c = 0; c < operands.n; ++c) {
      float sum = sum_of_products(operands, r + operands.a.first_row, c, width);
      if (operands.addend.data)
        sum += reinterpret_cast<const float*>(operands.addend.data + r * operands.addend.stride)[c];
      reinterpret_cast<float*>(operands.c.data + r * operands.c.stride)[c] =
          std::min(std::max(sum, operands.output_stage.lowest), operands.output_stage.highest);
    }
  }
}

}  // namespace

const cpu::Kernels& kernels_with_emulated_bfloat16(Isa isa) {
  static const gemm::Routines routines{multiply, narrow_rows};
  static const std::vector<gemm::Microkernel> list = [] {
    std::vector<gemm::Microkernel> all(gemm::microkernels().begin(), gemm::microkernels().end());
    std::erase_if(all, [](const gemm::Microkernel& kernel) {
      return kernel.format.a == kernel.format.b && kernel.routines->narrow;
    });
    const gemm::Format format{cpu::Number::BFloat16, cpu::Number::BFloat16, 2 * kLanes, kLanes, 2,
                              gemm::Layout::Panels};
    all.push_back({"portable", "emulated", format, 1, gemm::kAnyM, CoreKind::Any, 64, &routines});
    return all;
  }();
  static const gemm::Library library(isa, CoreKind::Any, list);
  static cpu::Kernels kernels = cpu::kernels_for(isa);
  kernels.gemm = &library;
  kernels.half = nullptr;
  return kernels;
}

}  // namespace ferrule::testing
