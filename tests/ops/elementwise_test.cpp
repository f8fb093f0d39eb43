#include "ferrule/ops/elementwise.h"

#include <cmath>
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

TEST(Unary, MatchesKnownValues) {
  const Tensor x = float_list({-2.5, 0, 1.5});
  EXPECT_TRUE(gives(Unary{UnaryKind::Round}, {x}, {3}, {-2, 0, 2}));
  EXPECT_TRUE(gives(kRelu, {x}, {3}, {0, 0, 1.5}));
  EXPECT_TRUE(gives(Unary{UnaryKind::LeakyRelu, 0.5}, {x}, {3}, {-1.25, 0, 1.5}));
  EXPECT_TRUE(gives(Unary{UnaryKind::HardSwish}, {x}, {3}, {-2.5 / 12, 0, 1.125}, 1e-7));
  EXPECT_TRUE(gives(Unary{UnaryKind::Gelu}, {float_list({1})}, {1}, {0.8413447}, 1e-6));
  EXPECT_TRUE(gives(Unary{UnaryKind::GeluTanh}, {float_list({1})}, {1}, {0.8411920}, 1e-6));
}

TEST(Unary, StaysFiniteFarFromZero) {
  const Tensor x = float_list({-1000, 1000});
  EXPECT_TRUE(gives(Unary{UnaryKind::Sigmoid}, {x}, {2}, {0, 1}));
  for (const UnaryKind kind : {UnaryKind::Softplus, UnaryKind::Silu, UnaryKind::Gelu, UnaryKind::GeluTanh}) {
    EXPECT_TRUE(gives(Unary{kind}, {x}, {2}, {0, 1000}));
  }
}

TEST(Binary, RoundsIntegerQuotientsEachInItsOwnWay) {
  const Tensors operands{int_list({7, -7, 7, 7}), int_list({2, 2, -2, 0})};
  EXPECT_TRUE(gives(Binary{BinaryKind::Div}, operands, {4}, {3, -3, -3, 0}));
  EXPECT_TRUE(gives(Binary{BinaryKind::FloorDiv}, operands, {4}, {3, -4, -4, 0}));
  EXPECT_TRUE(gives(Binary{BinaryKind::Mod}, operands, {4}, {1, 1, -1, 0}));
  EXPECT_TRUE(gives(Binary{BinaryKind::Remainder}, operands, {4}, {1, -1, 1, 0}));
}

TEST(Binary, KeepsEveryBitOfLargeIntegers) {
  const Tensor sum = result_of(Binary{BinaryKind::Add}, {int_list({int64_t{1} << 60, INT64_MAX}), int_list({1})});
  EXPECT_EQ(integers(sum), (Ints{(int64_t{1} << 60) + 1, INT64_MIN}));
}

TEST(Binary, BroadcastsAndPassesNanOn) {
  EXPECT_TRUE(gives(Binary{BinaryKind::Max}, {floats({2, 1}, {1, NAN}), float_list({0, 2})}, {2, 2}, {1, 2, NAN, NAN}));
  EXPECT_TRUE(refuses(Binary{}, {counting({2}), counting({3})}, "do not broadcast"));
  EXPECT_TRUE(refuses(Binary{}, {counting({1}), int_list({1})}, "cannot mix float32 and int64"));
}

TEST(Select, BroadcastsAllThreeInputs) {
  const Tensor condition = tensor_of_integers(DataType::Bool, {2, 1}, {1, 0});
  EXPECT_TRUE(gives(Select{}, {condition, counting({2}), floats({}, {9})}, {2, 2}, {1, 2, 9, 9}));
}

TEST(Cast, TruncatesToPlainIntegersAndRoundsToQuantisedOnes) {
  const Tensor x = float_list({-1.5, 2.5, 1000});
  EXPECT_EQ(integers(result_of(Cast{DataType::Int32}, {x})), (Ints{-1, 2, 1000}));
  EXPECT_EQ(integers(result_of(Cast{{DataType::Int8, 1, 1}}, {x})), (Ints{-1, 3, 127}));
}

}  // namespace
}  // namespace ferrule::testing
