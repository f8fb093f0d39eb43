#include <gtest/gtest.h>

#include <limits>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/function_ref.h"
#include "base/memory.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

TEST(Arithmetic, DivisionsRoundTheWayTheySay) {
  EXPECT_EQ(ceil_div(0, 4), 0);
  EXPECT_EQ(ceil_div(8, 4), 2);
  EXPECT_EQ(ceil_div(9, 4), 3);
  EXPECT_EQ(ceil_div(kLargest, 2), kLargest / 2 + 1);
  EXPECT_EQ(round_up(9, 4), 12);
  EXPECT_EQ(floor_div(7, 2), 3);
  EXPECT_EQ(floor_div(-7, 2), -4);
  EXPECT_EQ(floor_div(7, -2), -4);
  EXPECT_EQ(floor_div(-7, -2), 3);
  EXPECT_EQ(floor_div(-8, 2), -4);
}

TEST(Arithmetic, OverflowIsAnError) {
  EXPECT_EQ(checked_add(kLargest - 1, 1), kLargest);
  EXPECT_THROW(checked_add(kLargest, 1), Error);
  EXPECT_EQ(checked_mul(int64_t{1} << 31, int64_t{1} << 31), int64_t{1} << 62);
  EXPECT_THROW(checked_mul(int64_t{1} << 32, int64_t{1} << 31), Error);
}

FERRULE_ENUM(Colour, Red, Green, Blue)

TEST(Text, PrintsEachKindOfPart) {
  EXPECT_EQ(text("a", 'b', std::string("c"), -3, " ", true, " ", 0.25F), "abc-3 true 0.25");
  EXPECT_EQ(text(int8_t{-5}, " ", uint8_t{200}), "-5 200");
  EXPECT_EQ(text(Colour::Red, Colour::Green, Colour::Blue), "RedGreenBlue");
  EXPECT_EQ(text(std::vector<Ints>{{1, 2}, {}}), "[[1, 2], []]");
}

TEST(Fail, RequireThrowsItsPartsOnlyWhenTheConditionFails) {
  EXPECT_NO_THROW(require(true, "unseen"));
  EXPECT_EQ(error_of([] { require(false, "shape ", Shape{2, 3}, " is wrong"); }), "shape [2, 3] is wrong");
}

TEST(FunctionRef, CallsTheOriginal) {
  int total = 0;
  const auto add = [&total](int number) { return total += number; };
  const FunctionRef<int(int)> reference = add;
  const FunctionRef<int(int)> other = reference;
  EXPECT_EQ(reference(2), 2);
  EXPECT_EQ(other(3), 5);
}

TEST(Memory, IsAlignedAtEverySize) {
  for (const size_t bytes : {0, 1, 100, 3 << 20}) {
    const auto memory = allocate(bytes);
    ASSERT_NE(memory, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.get()) % kAlignment, 0U);
  }
}

TEST(Memory, BufferOnlyGrows) {
  Buffer buffer;
  const std::byte* first = buffer.reserve(1000);
  EXPECT_EQ(buffer.reserve(10), first);
  EXPECT_EQ(buffer.capacity(), 1000U);
  buffer.reserve(2000);
  EXPECT_EQ(buffer.capacity(), 2000U);
}

}  // namespace
}  // namespace ferrule::testing
