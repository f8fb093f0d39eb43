#include "ops/convolution.h"

#include <numeric>
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

double inner_product(const Tensor& a, const Tensor& b) {
  const Reals left = reals(a);
  return std::inner_product(left.begin(), left.end(), reals(b).begin(), 0.0);
}

TEST(Conv, SlidesWithStridesDilationsAndPadding) {
  EXPECT_TRUE(gives(Conv{}, {counting({1, 3, 3, 1}), counting({1, 2, 2, 1}), float_list({0.5})}, {1, 2, 2, 1},
                    {37.5, 47.5, 67.5, 77.5}));
  const Tensors line{counting({1, 5, 1}), floats({1, 2, 1}, {1, 10})};
  EXPECT_TRUE(gives(Conv{{.strides = {2}, .dilations = {2}, .pads_begin = {1}}}, line, {1, 2, 1}, {20, 42}));
  EXPECT_TRUE(gives(Conv{{.strides = {2}, .padding = Padding::SameUpper}}, line, {1, 3, 1}, {21, 43, 5}));
  EXPECT_TRUE(gives(Conv{{.strides = {2}, .padding = Padding::SameLower}}, line, {1, 3, 1}, {10, 32, 54}));
}

TEST(Conv, KeepsGroupsApart) {
  EXPECT_TRUE(gives(Conv{.groups = 2}, {counting({1, 1, 4}), counting({4, 1, 2})}, {1, 1, 4}, {5, 11, 39, 53}));
}

TEST(Conv, PadsWithTheZeroPoint) {
  const ElementType type(DataType::UInt8, 1, 100);
  const Tensors inputs{tensor_of_integers(type, {1, 1, 1}, {103}), tensor_of_integers(type, {1, 2, 1}, {102, 105})};
  EXPECT_EQ(integers(result_of(Conv{{.pads_begin = {1}, .pads_end = {1}}}, inputs, {type})), (Ints{115, 106}));
}

TEST(Conv, KeepsASymbolThatItsPaddingRestores) {
  Graph graph;
  const Dim width = Dim::fresh();
  const Values operands{free_input(graph, {1, width, 2}), graph.constant(counting({4, 3, 2}))};
  EXPECT_EQ(graph.add(Conv{{.pads_begin = {1}, .pads_end = {1}}}, operands)->shape, (Dims{1, width, 4}));
}

TEST(Conv, NamesWhatDoesNotFit) {
  const Tensor x = counting({1, 2, 4});
  EXPECT_TRUE(refuses(Conv{}, {x, counting({1, 1, 3})}, "has 4 channels, but the weights take 3"));
  EXPECT_TRUE(refuses(Conv{}, {x, counting({1, 3, 4})}, "window of size 3 does not fit"));
  EXPECT_TRUE(refuses(Conv{.groups = 2}, {x, counting({3, 1, 2})}, "3 channels into 2 groups"));
  EXPECT_TRUE(refuses(Conv{{.strides = {0}}}, {x, counting({1, 1, 4})}, "strides [0]"));
}

TEST(ConvTranspose, CutsOrGrowsToItsOutputSize) {
  const Tensor x = floats({1, 2, 1}, {1, 10});
  const Tensor weights = counting({1, 3, 1});
  const ConvTranspose plain{{.strides = {2}}};
  EXPECT_TRUE(gives(plain, {x, weights}, {1, 5, 1}, {1, 2, 13, 20, 30}));
  EXPECT_TRUE(
      gives(ConvTranspose{{.strides = {2}, .padding = Padding::SameUpper}}, {x, weights}, {1, 4, 1}, {1, 2, 13, 20}));
  EXPECT_TRUE(gives(plain, {x, weights, {}, {}, {}, int_list({4})}, {1, 4, 1}, {2, 13, 20, 30}));
  EXPECT_TRUE(gives(plain, {x, weights, {}, {}, {}, int_list({6})}, {1, 6, 1}, {1, 2, 13, 20, 30, 0}));
  EXPECT_TRUE(gives(ConvTranspose{{.strides = {2}, .pads_begin = {1}, .pads_end = {1}}, 1, {1}}, {x, weights},
                    {1, 4, 1}, {2, 13, 20, 30}));
}

// <conv(x), y> = <x, conv_transpose(y)>, which ties two loops that share no indexing.
TEST(ConvTranspose, IsTheAdjointOfConv) {
  Random random(1);
  const auto pick = [&](int64_t lowest, int64_t highest) { return random_int(random, lowest, highest); };
  for (int trial = 0; trial < 200; ++trial) {
    ConvTranspose backward{.groups = pick(1, 3)};
    Window& window = backward.window;
    Shape input{pick(1, 2)};
    Shape kernel{backward.groups * pick(1, 3)};
    for (size_t axis = 0, rank = pick(1, 3); axis < rank; ++axis) {
      input.push_back(pick(5, 7));
      kernel.push_back(pick(1, 3));
      window.strides.push_back(pick(1, 3));
      window.dilations.push_back(pick(1, 2));
      window.pads_begin.push_back(pick(0, 2));
      window.pads_end.push_back(pick(0, 2));
      const WindowAxis way = window.along(axis, input.back(), kernel.back());
      backward.output_padding.push_back((way.input + way.pad_begin + way.pad_end - way.extent()) % way.stride);
    }
    kernel.push_back(pick(1, 5));
    input.push_back(backward.groups * kernel.back());

    const Tensor x = random_tensor(random, DataType::Float64, input);
    const Tensor weights = random_tensor(random, DataType::Float64, kernel);
    const Tensor forward = result_of(Conv{window, backward.groups}, {x, weights});
    const Tensor y = random_tensor(random, DataType::Float64, forward.shape());
    const Tensor gradient = result_of(backward, {y, weights});
    ASSERT_EQ(gradient.shape(), input);
    EXPECT_NEAR(inner_product(forward, y), inner_product(x, gradient), 1e-10) << text(Op(backward));
  }
}

}  // namespace
}  // namespace ferrule::testing
