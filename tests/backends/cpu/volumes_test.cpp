#include "backends/cpu/comparison.h"
#include "ops/convolution.h"
#include "ops/pooling.h"

namespace ferrule::testing {
namespace {

using enum DataType;

struct Volume {
  explicit Volume(Trial& t) : shape{t.between(1, 2)} {
    for (int axis = 0; axis < 3; ++axis) {
      kernel.push_back(t.one_of({1, 2, 3, 3}));
      window.strides.push_back(t.one_of({1, 1, 2}));
      window.dilations.push_back(t.one_of({1, 1, 2}));
      window.pads_begin.push_back(t.between(0, kernel.back() - 1));
      window.pads_end.push_back(t.between(0, kernel.back() - 1));
      shape.push_back(t.between(5, 9));
    }
    if (t.chance(4)) window = {.strides = window.strides, .padding = Padding::SameLower};
  }

  Shape shape;
  Ints kernel;
  Window window;
};

TEST(CpuVolumes, Convolutions) {
  compare_with_reference(40, {1e-5}, [](Trial& t) {
    auto [shape, kernel, window] = Volume(t);
    const int64_t groups = t.one_of({1, 1, 3});
    const int64_t inputs = t.one_of({1, 3, 8});
    const int64_t outputs = groups * t.one_of({1, 5});
    shape.push_back(groups * inputs);
    const bool is_quantized = t.chance();
    Values operands{t.input(is_quantized ? t.quantized(Int8, 2) : Float32, shape),
                    t.constant(is_quantized ? ElementType(Int8, 0.01F, 0) : Float32,
                               {outputs, kernel[0], kernel[1], kernel[2], inputs})};
    if (!is_quantized && t.chance()) operands.push_back(t.constant(Float32, {outputs}));
    t.graph.add_output(t.graph.add(Conv{window, groups}, operands, is_quantized ? t.quantized(Int8, 20) : Float32));
  });
}

TEST(CpuVolumes, Pools) {
  compare_with_reference(40, {.tolerance = 1e-5, .steps = 1}, [](Trial& t) {
    auto [shape, kernel, window] = Volume(t);
    window.ceil = t.chance();
    shape.push_back(t.one_of({1, 5, 19}));
    const Pool pool{t.one_of({PoolKind::Max, PoolKind::Average}), kernel, window, t.chance()};
    t.graph.add_output(t.graph.add(pool, {t.input(t.chance() ? t.quantized(UInt8, 2) : Float32, shape)}));
  });
}

}  // namespace
}  // namespace ferrule::testing
