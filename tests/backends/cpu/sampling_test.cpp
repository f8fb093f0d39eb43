#include "ferrule/ops/sampling.h"

#include <cmath>

#include "backends/cpu/comparison.h"

namespace ferrule::testing {
namespace {

TEST(CpuSampling, Grids) {
  compare_with_reference(80, {.tolerance = 1e-5, .steps = 1}, [](Trial& t) {
    const GridSample op{t.one_of({Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic}),
                        t.one_of({GridPadding::Zeros, GridPadding::Border, GridPadding::Reflection}),
                        t.one_of({GridUnits::Edges, GridUnits::Centers, GridUnits::Pixels})};
    const int64_t axes = t.between(1, 3);
    Shape image{t.between(1, 2)};
    for (int64_t axis = 0; axis < axes; ++axis) image.push_back(t.between(1, 7));
    image.push_back(t.one_of({1, 3, 37}));
    const Shape grid{image[0], t.between(1, 19), t.between(1, 19), axes};
    Reals points = reals(random_tensor(t.random, DataType::Float32, grid));
    for (double& coordinate : points) coordinate *= t.chance(50) ? t.one_of({1e30, std::nan("")}) : 1.5;
    Value* x = t.input(t.chance(4) ? t.quantized(DataType::Int8, 2) : DataType::Float32, image);
    t.graph.add_output(t.graph.add(op, {x, t.input(floats(grid, points))}));
  });
}

TEST(CpuSampling, APixelWithNoWeightTakesNoPart) {
  compare_with_reference(1, {}, [](Trial& t) {
    const GridSample op{.units = GridUnits::Pixels};
    t.graph.add_output(t.graph.add(op, {t.input(floats({1, 2, 1}, {5, HUGE_VAL})), t.input(floats({1, 1, 1}, {0}))}));
  });
}

}  // namespace
}  // namespace ferrule::testing
