#include "ferrule/ops/quantization.h"

#include <cmath>
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

TEST(Quantize, TakesTiesToEvenAndSaturates) {
  const Tensors inputs{float_list({1, 3, -1000, 1000, NAN}), floats({}, {2}),
                       tensor_of_integers(DataType::UInt8, {}, {3})};
  EXPECT_TRUE(gives(Quantize{DataType::UInt8}, inputs, {5}, {3, 5, 0, 255, 3}));
  EXPECT_TRUE(refuses(Quantize{DataType::Int8}, inputs, "zero point of uint8"));
}

TEST(Dequantize, RepeatsParametersOverBlocks) {
  const Tensor x = tensor_of_integers(DataType::Int4, {3, 2}, {1, 1, 2, 2, -8, 7});
  const Tensor zero_points = tensor_of_integers(DataType::Int4, {2, 2}, {0, 1, 2, 3});
  EXPECT_TRUE(gives(Dequantize{0, 2}, {x, counting({2, 2}), zero_points}, {3, 2}, {1, 0, 2, 2, -30, 16}));
  EXPECT_TRUE(refuses(Dequantize{0, 2}, {x, counting({3, 2})}, "scales of shape [3, 2] do not broadcast to [2, 2]"));
}

TEST(DynamicQuantize, WidensTheRangeToZero) {
  const Tensors outputs = evaluate_op(DynamicQuantize{}, {float_list({-510, -5})});
  EXPECT_EQ(integers(outputs[0]), (Ints{0, 253}));
  EXPECT_EQ(reals(outputs[1]), Reals{2});
  EXPECT_EQ(integers(outputs[2]), Ints{255});
}

TEST(DynamicQuantize, GivesEachRowItsOwnParameters) {
  const Tensors symmetric =
      evaluate_op(DynamicQuantize{DynamicScheme::Symmetric, 1}, {floats({2, 2}, {-254, 5, 0, 0})});
  EXPECT_EQ(integers(symmetric[0]), (Ints{-127, 3, 0, 0}));
  EXPECT_TRUE(matches(symmetric[1], floats({2, 1}, {2, 1})));
  const Tensors asymmetric = evaluate_op(DynamicQuantize{DynamicScheme::Asymmetric}, {float_list({-10, 3, 500})});
  EXPECT_EQ(integers(asymmetric[0]), (Ints{-128, -122, 127}));
  EXPECT_EQ(integers(asymmetric[2]), Ints{-123});
}

}  // namespace
}  // namespace ferrule::testing
