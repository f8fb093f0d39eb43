#include "ferrule/ops/sampling.h"

#include <cmath>

#include "support/graphs.h"

namespace ferrule::testing {
namespace {

/// One 4 by 4 image whose pixel (y, x) is 10 y + x, which interpolation reproduces between the pixels.
Tensor ramp() {
  Reals values;
  for (int y = 0; y < 4; ++y) {
    for (int x = 0; x < 4; ++x) values.push_back(10 * y + x);
  }
  return floats({1, 4, 4, 1}, values);
}

Reals sample_line(const GridSample& op, const Reals& positions) {
  return reals(evaluate_op(op, {floats({1, 3, 1}, {2, 4, 8}), floats({1, std::ssize(positions), 1}, positions)})[0]);
}

Reals pool(const Op& op, const Reals& region, int64_t image = 0) {
  return reals(evaluate_op(op, {ramp(), floats({1, 4}, region), int64s({1}, {image})})[0]);
}

TEST(GridSample, ListsTheLastAxisFirst) {
  const Tensor grid = floats({1, 2}, {0.5, 2.25});
  EXPECT_EQ(reals(evaluate_op(GridSample{.units = GridUnits::Pixels}, {ramp(), grid})[0]), Reals{23});
}

TEST(GridSample, PadsAsAsked) {
  EXPECT_EQ(sample_line({}, {-1, 0, 1, 9}), (Reals{1, 4, 4, 0}));
  EXPECT_EQ(sample_line({.padding = GridPadding::Border}, {-1, 9}), (Reals{2, 8}));
  EXPECT_EQ(sample_line({.padding = GridPadding::Reflection}, {-2, 1.25}), (Reals{4, 8}));
  EXPECT_EQ(sample_line({.padding = GridPadding::Reflection, .units = GridUnits::Centers}, {-1.5, 3.5}), (Reals{3, 3}));
}

TEST(GridSample, RoundsTiesToEvenAndInterpolatesCubically) {
  EXPECT_EQ(sample_line({Interpolation::Nearest, {}, GridUnits::Pixels}, {0.5, 1.5}), (Reals{2, 8}));
  EXPECT_EQ(sample_line({Interpolation::Cubic, {}, GridUnits::Pixels}, {1, 0.5}),
            (Reals{4, (2 + 4) * 19 / 32.0 - 8 * 3 / 32.0}));
}

TEST(GridSample, ReadsNothingAtPositionsThatAreNoNumbers) {
  for (const GridPadding padding : {GridPadding::Zeros, GridPadding::Border, GridPadding::Reflection}) {
    EXPECT_EQ(sample_line({.padding = padding}, {NAN}), Reals{0});
  }
  EXPECT_EQ(sample_line({}, {INFINITY, -1e30}), (Reals{0, 0}));
}

TEST(RoiAlign, AveragesToTheValueAtEachBinsCentre) {
  EXPECT_EQ(pool(RoiAlign{.height = 1, .width = 2, .scale = 0.5}, {0, 2, 4, 6}), (Reals{20.5, 21.5}));
  EXPECT_EQ(pool(RoiAlign{.samples = 2, .half_pixel = true}, {1, 1, 3, 3}), Reals{16.5});
  EXPECT_EQ(pool(RoiAlign{}, {10, 10, 12, 12}), Reals{0});
}

TEST(RoiAlign, TakesSixteenBitRegions) {
  const Tensor regions = tensor_of_integers({DataType::UInt16, 0.125F, 0}, {1, 4}, {4, 8, 20, 24});
  EXPECT_EQ(reals(evaluate_op(RoiAlign{}, {ramp(), regions, int64s({1}, {0})})[0]), Reals{21.5});
}

TEST(RoiPool, TakesMaximaOfWholePixels) {
  EXPECT_EQ(pool(RoiPool{2, 2}, {0, 0, 2, 3}), (Reals{11, 12, 31, 32}));
  EXPECT_EQ(pool(RoiPool{1, 2}, {2, 0, 5, 0}), (Reals{3, 0}));
}

TEST(RoiPool, RefusesRegionsThatCannotBe) {
  EXPECT_NE(error_of([] { pool(RoiPool{}, {0, 0, 1, 1}, 1); }).find("batch of 1"), std::string::npos);
  EXPECT_NE(error_of([] { pool(RoiAlign{}, {0, 0, NAN, 1}); }).find("edge"), std::string::npos);
}

}  // namespace
}  // namespace ferrule::testing
