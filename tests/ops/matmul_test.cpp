#include "ferrule/ops/matmul.h"

#include "ops/outcomes.h"
#include "ops/product.h"

namespace ferrule::testing {
namespace {

TEST(MatMul, MultipliesAndAddsTheBias) {
  EXPECT_TRUE(
      gives(MatMul{}, {counting({2, 3}), counting({3, 2}), float_list({0.5, -1})}, {2, 2}, {22.5, 27, 49.5, 63}));
  EXPECT_TRUE(gives(MatMul{}, {counting({1, 7}), counting({7, 1})}, {1, 1}, {140}));
  EXPECT_TRUE(gives(MatMul{}, {counting({1, 0}), counting({0, 2}), float_list({3, 4})}, {1, 2}, {3, 4}));
}

TEST(MatMul, BroadcastsBothBatches) {
  EXPECT_TRUE(gives(MatMul{}, {counting({2, 1, 1, 2}), counting({2, 2, 1})}, {2, 2, 1, 1}, {5, 11, 11, 25}));
}

TEST(MatMul, SubtractsZeroPointsOfRowsAndColumns) {
  const auto bytes = [](const Shape& shape, const Ints& values) {
    return tensor_of_integers(DataType::UInt8, shape, values);
  };
  const Tensors inputs{
      bytes({2, 1}, {0, 255}), bytes({1, 2}, {0, 9}), {}, bytes({2, 1}, {255, 0}), bytes({2}, {255, 7})};
  EXPECT_TRUE(
      matches(result_of(MatMul{}, inputs), tensor_of_integers(DataType::Int32, {2, 2}, {65025, -510, -65025, 510})));
}

TEST(MatMul, RequantisesWithTiesToEvenAndSaturates) {
  const Tensor a = tensor_of_integers({DataType::Int8, 0.5, 1}, {1, 1}, {2});
  const Tensor b = tensor_of_integers({DataType::Int8, Quantization{{1, 1, 8}, {0, 0, 0}, 1}}, {1, 3}, {4, 6, 100});
  const ElementType output(DataType::Int8, 1, 1);
  // The sums are 5, 7 and 100, and the multipliers 0.5, 0.5 and 4.
  const Tensor units = tensor_of_integers(DataType::Int32, {3}, {1, 1, 0});
  EXPECT_EQ(integers(result_of(MatMul{}, {a, b, units}, {output})), (Ints{3, 5, 127}));
  EXPECT_EQ(integers(result_of(MatMul{}, {a, b, float_list({0.4, 0.6, 0})}, {output})), (Ints{3, 5, 127}));
  EXPECT_TRUE(gives(MatMul{}, {a, b, units}, {1, 3}, {2.5, 3.5, 400}));
}

TEST(MatMul, DequantisesWeightsWhoseScalesRunAlongTheSum) {
  const ElementType bytes(DataType::Int8, 1, 0);
  const Tensor b = tensor_of_integers({DataType::Int4, Quantization{{1, 10}, {0, 1}, 0}}, {2, 1}, {3, 3});
  EXPECT_EQ(arithmetic_of(bytes, b.type(), 1, bytes), Arithmetic::Real);
  EXPECT_TRUE(gives(MatMul{}, {counting({1, 2}), b}, {1, 1}, {43}));
}

TEST(MatMul, NamesTheOperandThatDoesNotFit) {
  EXPECT_TRUE(refuses(MatMul{}, {counting({2, 3}), counting({2, 3})}, "shapes [2, 3] and [2, 3]"));
  EXPECT_TRUE(refuses(MatMul{}, {counting({2, 3}), counting({3, 2}), counting({3})}, "bias of shape [3]"));
  EXPECT_TRUE(refuses(MatMul{}, {int64s({1, 1}, {1}), counting({1, 1})}, "int64 by float32"));
}

}  // namespace
}  // namespace ferrule::testing
