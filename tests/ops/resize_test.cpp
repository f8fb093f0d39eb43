#include "ops/resize.h"

#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

Resize along_rows(Interpolation interpolation, Coordinates coordinates, Rounding rounding = {}) {
  return {{0}, interpolation, coordinates, rounding};
}

TEST(Resize, MapsCoordinatesInEachMode) {
  const auto linear = [](Coordinates coordinates) { return along_rows(Interpolation::Linear, coordinates); };
  const Tensors doubled{float_list({0, 12}), int_list({4})};
  EXPECT_TRUE(gives(linear(Coordinates::HalfPixel), doubled, {4}, {0, 3, 9, 12}));
  EXPECT_TRUE(gives(linear(Coordinates::AlignCorners), doubled, {4}, {0, 4, 8, 12}, 1e-6));
  EXPECT_TRUE(gives(linear(Coordinates::Asymmetric), doubled, {4}, {0, 6, 12, 12}));
  const Tensors single{float_list({0, 12}), int_list({1})};
  EXPECT_TRUE(gives(linear(Coordinates::HalfPixel), single, {1}, {6}));
  EXPECT_TRUE(gives(linear(Coordinates::PytorchHalfPixel), single, {1}, {0}));
  const Tensors shrunk{counting({5}), float_list({0.5})};
  EXPECT_TRUE(gives(linear(Coordinates::HalfPixel), shrunk, {2}, {1.5, 3.5}));
  EXPECT_TRUE(gives(linear(Coordinates::HalfPixelSymmetric), shrunk, {2}, {2, 4}, 1e-6));
}

TEST(Resize, RoundsToTheNearestInEachMode) {
  const auto picks = [](Rounding rounding) {
    const Resize resize = along_rows(Interpolation::Nearest, Coordinates::Asymmetric, rounding);
    return integers(result_of(resize, {counting({2}), float_list({4})}).slice(0, 0, 4));
  };
  EXPECT_EQ(picks(Rounding::Floor), (Ints{1, 1, 1, 1}));
  EXPECT_EQ(picks(Rounding::HalfDown), (Ints{1, 1, 1, 2}));
  EXPECT_EQ(picks(Rounding::HalfUp), (Ints{1, 1, 2, 2}));
  EXPECT_EQ(picks(Rounding::Ceil), (Ints{1, 2, 2, 2}));
}

TEST(Resize, WeighsFourNeighboursWhenCubic) {
  Resize cubic = along_rows(Interpolation::Cubic, Coordinates::HalfPixel);
  // Halfway between two elements, the weights are -3, 19, 19 and -3 thirty-seconds.
  EXPECT_TRUE(gives(cubic, {float_list({0, 32, 0, 0}), int_list({2})}, {2}, {19, -3}));
  cubic.exclude_outside = true;
  EXPECT_TRUE(gives(cubic, {float_list({0, 35, 0, 0}), int_list({2})}, {2}, {19, -3}, 1e-6));
}

TEST(Resize, WidensTheFilterToAntialias) {
  Resize resize = along_rows(Interpolation::Linear, Coordinates::HalfPixel);
  resize.antialias = true;
  EXPECT_TRUE(gives(resize, {float_list({0, 8, 0, 0}), int_list({2})}, {2}, {3, 1}));
}

TEST(Resize, ExtrapolatesOutsideACrop) {
  Resize crop = along_rows(Interpolation::Linear, Coordinates::CropAndResize);
  crop.extrapolation = 9;
  EXPECT_TRUE(gives(crop, {counting({3}), int_list({3}), float_list({0.25, 1.25})}, {3}, {1.5, 2.5, 9}));
  EXPECT_TRUE(refuses(crop, {counting({3}), int_list({3})}, "needs a start and an end"));
}

TEST(Resize, KeepsTheAspectRatio) {
  const Tensors inputs{counting({2, 4}), int_list({6, 6})};
  EXPECT_EQ(result_of(Resize{.axes = {0, 1}, .aspect_ratio = AspectRatio::NotLarger}, inputs).shape(), (Shape{3, 6}));
  EXPECT_EQ(result_of(Resize{.axes = {0, 1}, .aspect_ratio = AspectRatio::NotSmaller}, inputs).shape(), (Shape{6, 12}));
}

TEST(Resize, RefusesSizesThatItCannotGive) {
  EXPECT_TRUE(refuses(Resize{{0}}, {counting({2}), float_list({0})}, "not positive"));
  EXPECT_TRUE(refuses(Resize{{0}}, {counting({2}), float_list({1e30})}, "too large"));
  EXPECT_TRUE(refuses(Resize{{0}}, {counting({0}), int_list({2})}, "empty shape"));
}

}  // namespace
}  // namespace ferrule::testing
