#include <gtest/gtest.h>

#include "base/text.h"
#include "gemm/problem.h"

namespace ferrule::testing {
namespace {

using gemm::Microkernel;
using gemm::Number;

class EachMicrokernel : public ::testing::TestWithParam<const Microkernel*> {};

TEST_P(EachMicrokernel, IsExactAtEveryEdgeOfItsTile) {
  const Microkernel& kernel = *GetParam();
  std::mt19937 random(1);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % most) + 1; };
  for (unsigned seed = 0; seed < 60; ++seed) {
    const int64_t m = up_to(std::min<int64_t>(kernel.max_m, 3 * kernel.mr + 2));
    const int64_t n = up_to(2 * kernel.format.nr + 19);
    const int64_t taps = takes_windows(kernel) ? up_to(3) : 1;
    const int64_t run = up_to(std::min<int64_t>(kernel.routines->max_k - kernel.format.kr * taps, 200) / taps);
    SCOPED_TRACE(text("M ", m, ", N ", n, ", K ", taps, " x ", run));
    Problem problem(kernel, m, n, taps, run, seed);
    if (seed % 2 == 1) problem.add_output_stage();
    problem.run();
    for (int64_t i = 0; i < m * n; ++i) ASSERT_EQ(problem.result(i / n, i % n), problem.expected(i / n, i % n)) << i;
    ASSERT_TRUE(problem.gaps_are_untouched());
  }
}

INSTANTIATE_TEST_SUITE_P(Gemm, EachMicrokernel, ::testing::ValuesIn(runnable_microkernels()),
                         [](const auto& info) { return text(info.param->isa, "_", info.param->name); });

TEST(Library, ChoosesByShapeAndByCore) {
  const gemm::Format format{Number::Float, Number::Float, 8, 4, 1, gemm::Layout::Panels};
  const Microkernel list[] = {
      {"portable", "general", format, 6, gemm::kAnyM, CoreKind::Any, 8},
      {"portable", "in_order", format, 6, gemm::kAnyM, CoreKind::CortexA53, 9},
      {"portable", "one_row", format, 1, 1, CoreKind::Any, 4},
      {"avx512", "too_new", format, 6, gemm::kAnyM, CoreKind::Any, 32},
  };
  const auto chosen = [&](CoreKind core, int64_t m, int64_t taps) {
    return gemm::Library(Isa::Portable, core, list).floats().choose({.a = {.inner = {taps}}, .m = m})->name;
  };
  EXPECT_EQ(chosen(CoreKind::Any, 1, 1), "one_row");
  EXPECT_EQ(chosen(CoreKind::Any, 1, 3), "general");
  EXPECT_EQ(chosen(CoreKind::Any, 100, 1), "general");
  EXPECT_EQ(chosen(CoreKind::CortexA53, 100, 1), "in_order");
}

}  // namespace
}  // namespace ferrule::testing
