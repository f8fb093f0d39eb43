#include <cmath>
#include <limits>

#include "base/half.h"
#include "support/graphs.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

Ints stored_as(const ElementType& type, const Reals& values) {
  return integers(tensor_of_reals(type, {std::ssize(values)}, values));
}

TEST(Elements, PlainIntegersTruncateAndSaturate) {
  EXPECT_EQ(stored_as(DataType::Int8, {1.9, -1.9, 300, -INFINITY, NAN}), (Ints{1, -1, 127, -128, 0}));
  EXPECT_EQ(stored_as(DataType::Int64, {1e30}), Ints{std::numeric_limits<int64_t>::max()});
  EXPECT_EQ(stored_as(DataType::Bool, {0, 0.1, -2}), (Ints{0, 1, 1}));
}

TEST(Elements, LargeIntegersConvertExactly) {
  const Ints large{(int64_t{1} << 62) + 1};
  EXPECT_EQ(integers(converted(int64s({1}, large), DataType::UInt64)), large);
}

TEST(Elements, FirstNibbleIsTheLowOne) {
  uint8_t bytes[] = {0x8F, 0x07};
  EXPECT_EQ(integers(Tensor(DataType::Int4, {3}, bytes)), (Ints{-1, -8, 7}));
  EXPECT_EQ(integers(Tensor(DataType::UInt4, {3}, bytes)), (Ints{15, 8, 7}));
}

TEST(Half, EveryFloat16SurvivesWidening) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const float wide = float16_to_float(bits);
    ASSERT_EQ(std::isnan(wide), (bits & 0x7FFF) > 0x7C00);
    ASSERT_TRUE(std::isnan(wide) || to_float16(wide) == bits) << bits;
  }
  EXPECT_EQ(float16_to_float(0x3C00), 1);
  EXPECT_EQ(float16_to_float(0x0001), 0x1p-24);
  EXPECT_EQ(float16_to_float(0xFBFF), -65504);
}

TEST(Half, TiesGoToEven) {
  for (uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const double middle = (double{float16_to_float(bits)} + float16_to_float(bits + 1)) / 2;
    ASSERT_EQ(to_float16(middle), bits + bits % 2);
  }
  EXPECT_EQ(to_float16(65520), 0x7C00);
  EXPECT_EQ(to_bfloat16(1 + 0x1p-8F), 0x3F80);
  EXPECT_EQ(to_bfloat16(1 + 0x3p-8F), 0x3F82);
  EXPECT_TRUE(std::isnan(bfloat16_to_float(to_bfloat16(NAN))));
}

TEST(Quantization, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  const ElementType type(DataType::UInt8, 0.5F, 3);
  EXPECT_EQ(stored_as(type, {0.25, 0.75, -0.25, 1000, -1000, NAN}), (Ints{3, 5, 3, 255, 0, 3}));
}

TEST(Quantization, IsPartOfTheType) {
  EXPECT_TRUE(ElementType(DataType::Int8, 0.5F, 1) == ElementType(DataType::Int8, 0.5F, 1));
  EXPECT_FALSE(ElementType(DataType::Int8, 0.5F, 1) == ElementType(DataType::Int8, 0.5F, 2));
  EXPECT_FALSE(ElementType(DataType::Int8, 1.0F, 0) == DataType::Int8);
}

Tensor per_row() { return tensor_of_integers({DataType::Int8, {{1, 10}, {0, 1}, 0}}, {2, 3}, {1, 2, 3, 4, 5, 6}); }

Tensor in_blocks() {
  return tensor_of_integers({DataType::Int4, {{1, 2, 3, 4}, {0, 0, 0, 1}, 1, 2}}, {2, 3}, {1, 2, 3, 4, 5, 6});
}

TEST(Quantization, RunsAlongAnAxisOrInBlocks) {
  EXPECT_EQ(reals(per_row()), (Reals{1, 2, 3, 30, 40, 50}));
  EXPECT_EQ(reals(in_blocks()), (Reals{1, 2, 6, 12, 15, 20}));
}

TEST(Quantization, FollowsViews) {
  for (const Tensor& tensor : {per_row(), in_blocks()}) {
    const Tensor real = converted(tensor, DataType::Float32);
    EXPECT_EQ(reals(tensor.permute(Ints{1, 0})), reals(real.permute(Ints{1, 0})));
    EXPECT_EQ(reals(tensor.slice(0, 1, 2, -1)), reals(real.slice(0, 1, 2, -1)));
    EXPECT_EQ(reals(tensor.slice(0, 1, 1)), reals(real.slice(0, 1, 1)));
    EXPECT_EQ(reals(tensor.slice(1, 2, 1)), reals(real.slice(1, 2, 1)));
    EXPECT_EQ(reals(tensor.reshape({1, 2, 3, 1})), reals(real));
    EXPECT_THROW(tensor.reshape({6}), Error);
  }
  EXPECT_EQ(reals(per_row().broadcast({2, 2, 3}).slice(0, 1, 1)), reals(per_row()));
  EXPECT_THROW(in_blocks().slice(1, 1, 2), Error);
}

TEST(Quantization, RefusesParametersThatMakeNoSense) {
  for (const float scale : {0.0F, -1.0F, INFINITY, NAN}) {
    EXPECT_THROW(check_quantization({DataType::Int8, scale, 0}, {2}), Error) << scale;
  }
  EXPECT_THROW(check_quantization({DataType::Int8, 1.0F, 128}, {2}), Error);
  EXPECT_THROW(check_quantization(per_row().type(), {3, 2}), Error);
  EXPECT_THROW(check_quantization(per_row().type(), {}), Error);
  EXPECT_NO_THROW(check_quantization(per_row().type(), {2, 7}));
}

}  // namespace
}  // namespace ferrule::testing
