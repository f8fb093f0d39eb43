#include "backends/cpu/comparison.h"
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/quantization.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "tensor/layout.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

using enum DataType;
constexpr Allowance kFloats{.tolerance = 2e-5};
constexpr Allowance kExact{};

/// Adds products of one family of types, with whatever may be fused after them.
class Products {
 public:
  /// `input` is Float32, or the stored type of quantised operands.
  Products(Trial& trial, DataType input) : t_(trial), stored_(input) {}

  Value* input(const Shape& shape) {
    const ElementType type = stored_ == Float32 ? ElementType(Float32) : t_.quantized(stored_, 2);
    return t_.chance(4) ? t_.strided_input(type, shape) : t_.input(type, shape);
  }

  Value* add(const Op& op, Value* x, const Shape& weights_shape, int channel_axis, int64_t channels) {
    const int64_t depth = element_count(weights_shape) / weights_shape[channel_axis];
    const ElementType type = has_float_weights || (op.as<MatMul>() && has_float_matrices)
                                 ? Float32
                                 : weights_type(channel_axis, weights_shape[channel_axis]);
    const bool varies = is_uniform(type) && bit_width(type.data_type()) >= 8 && t_.chance(8);
    const Tensor values = random_tensor(t_.random, type, weights_shape);
    // Sums about as large as the bounds of the clamp that may follow, since errors are measured against its results.
    if (type == Float32) {
      for (float& value : std::span(values.data<float>(), values.size()))
        value *= 2 / std::sqrt(static_cast<float>(depth));
    }
    Value* weights = varies ? t_.input(values) : t_.graph.constant(values);
    Value* bias = t_.chance(4) ? nullptr : t_.constant(Float32, {channels});
    if (stored_ == Float32) return follow(t_.graph.add(op, {x, weights, bias}));
    return follow(
        t_.graph.add(op, {x, weights, bias}, t_.quantized(stored_, 2 * std::sqrt(static_cast<float>(depth)))));
  }

  Value* conv(Value* x, int64_t outputs, const Ints& kernel, const Window& window, int64_t groups = 1) {
    return add(Conv{window, groups}, x, weights_shape(outputs, kernel, x->shape.back().number() / groups), 0, outputs);
  }

  static Shape weights_shape(int64_t first, const Ints& kernel, int64_t last) {
    Shape shape(kernel);
    shape.insert(0, first);
    shape.push_back(last);
    return shape;
  }

  bool has_float_matrices = false;
  bool has_float_weights = false;

 private:
  ElementType weights_type(int axis, int64_t channels) {
    if (stored_ == Float32 && !t_.chance(6)) return Float32;
    const DataType type = t_.one_of({Int8, Int8, Int8, UInt8, Int4});
    if (type == UInt8) return t_.quantized(UInt8, 2);
    Quantization quantization{{}, std::vector<int32_t>(t_.chance(4) ? 1 : channels), axis};
    for (size_t c = 0; c < quantization.zero_points.size(); ++c) {
      quantization.scales.push_back(static_cast<float>(t_.between(50, 100)) / 100 /
                                    static_cast<float>(range_of(type).highest));
    }
    return {type, quantization};
  }

  Value* follow(Value* y) {
    Graph& graph = t_.graph;
    if (stored_ == Float32 && t_.chance(3))
      y = graph.add(Binary{BinaryKind::Add}, {t_.input(Float32, to_shape(y->shape)), y});
    if (t_.chance()) y = graph.add(Unary{UnaryKind::Clamp, -0.5F, t_.one_of({1.5F, kInfinity})}, {y});
    if (bit_width(stored_) != 16 && t_.chance(3)) y = graph.add(Unary{UnaryKind::HardSwish}, {y});
    if (stored_ == Float32 && t_.chance(3))
      y = graph.add(Binary{BinaryKind::Mul}, {y, t_.constant(Float32, {y->shape.back().number()})});
    return y;
  }

  Trial& t_;
  DataType stored_;
};

struct RandomWindow {
  RandomWindow(Trial& t, int64_t channels, int64_t largest_kernel) : input{t.between(1, 2)} {
    for (int64_t axes = t.chance(4) ? 1 : 2; axes > 0; --axes) {
      kernel.push_back(t.between(1, largest_kernel));
      window.strides.push_back(t.one_of({1, 1, 2, 3}));
      window.dilations.push_back(t.one_of({1, 1, 1, 2}));
      window.pads_begin.push_back(t.one_of({0, 0, 1, 3}));
      window.pads_end.push_back(t.one_of({0, 0, 1, 3}));
      input.push_back((kernel.back() - 1) * window.dilations.back() + t.one_of({1, 2, 7, 8, 14, 17}));
    }
    input.push_back(channels);
  }

  Shape input;
  Ints kernel;
  Window window;
};

const Window kSame{.padding = Padding::SameUpper};

void dense_convolution(Trial& t, Products& products) {
  const int64_t groups = t.one_of({1, 1, 1, 2, 3});
  const RandomWindow shape(t, groups * t.one_of({1, 3, 4, 8, 17}), 3);
  const int64_t outputs = groups * t.one_of({1, 5, 16, 24, 40, 64, 83});
  t.graph.add_output(products.conv(products.input(shape.input), outputs, shape.kernel, shape.window, groups));
}

void depthwise_convolution(Trial& t, Products& products) {
  const int64_t channels = t.one_of({2, 4, 7, 8, 16, 21, 140});
  const RandomWindow shape(t, channels, 7);
  t.graph.add_output(products.conv(products.input(shape.input), channels, shape.kernel, shape.window, channels));
}

void small_groups(Trial& t, Products& products) {
  const int64_t groups = t.one_of({2, 5, 8, 19});
  const int64_t channels = groups * t.one_of({2, 4, 8});
  const RandomWindow shape(t, channels, 3);
  t.graph.add_output(products.conv(products.input(shape.input), channels, shape.kernel, shape.window, groups));
}

/// The windows that have kernels of their own.
void square_depthwise(Trial& t, Products& products) {
  const int64_t channels = t.one_of({16, 21, 32, 140});
  const Window window{.strides = Ints(2, t.between(1, 2)),
                      .padding = t.one_of({Padding::SameUpper, Padding::Explicit})};
  Value* x = products.input({t.between(1, 2), t.between(5, 20), t.between(5, 18), channels});
  t.graph.add_output(products.conv(x, channels, Ints(2, t.one_of({3, 5})), window, channels));
}

/// Every way for a strip of 3 x 3 windows to start and end.
void strips_of_three(Trial& t, Products& products) {
  const int64_t channels = t.one_of({8, 13, 72});
  const Window window{.strides = Ints(2, t.between(1, 2)),
                      .pads_begin = {t.between(0, 2), t.between(0, 3)},
                      .pads_end = {2, t.between(2, 3)}};
  Value* x = products.input({1, t.between(1, 6), t.chance(4) ? t.between(52, 62) : t.between(1, 9), channels});
  t.graph.add_output(products.conv(x, channels, {3, 3}, window, channels));
}

/// Long and wide enough for Winograd's algorithm along one axis.
void long_line(Trial& t, Products& products) {
  Value* x = products.input({t.between(1, 2), t.between(100, 300), t.one_of({61, 64})});
  t.graph.add_output(products.conv(x, t.one_of({64, 75}), {t.between(3, 7)}, t.chance() ? Window{} : kSame));
}

/// The same with a stride of 2, which saves less, and so needs more channels.
void strided_line(Trial& t, Products& products) {
  const int64_t taps = t.between(3, 6);
  const int64_t channels = taps == 3 ? 261 : 131;
  const Window window{.strides = {2}, .padding = t.one_of({Padding::SameUpper, Padding::Explicit})};
  t.graph.add_output(products.conv(products.input({1, t.between(240, 260), channels}), channels + 59, {taps}, window));
}

/// Wider than any that has a kernel of its own.
void wide_depthwise(Trial& t, Products& products) {
  const int64_t channels = t.one_of({16, 21});
  const Window window{.strides = Ints(2, t.between(1, 2)), .padding = Padding::SameUpper};
  t.graph.add_output(products.conv(products.input({1, t.between(1, 5), t.between(5, 45), channels}), channels,
                                   {t.between(1, 3), t.between(4, 31)}, window, channels));
}

/// As ONNX models have them: the input and the output are NCHW.
void on_planes(Trial& t, Products& products) {
  const bool is_transposed = t.chance(3);
  const int64_t groups = t.one_of({1, 1, 2, 3, 9});
  const int64_t inputs = t.one_of({1, 1, 2, 5});
  const int64_t outputs = t.one_of({1, 1, 2, 3, 4, 7, 13});
  RandomWindow shape(t, groups * inputs, t.chance(4) ? 1 : 4);
  if (t.chance(5)) shape.window = {};
  shape.input[shape.input.size() - 2] +=
      t.one_of<int64_t>({0, 0, 30, (shape.kernel.size() == 1 ? 9000 : 500) / (groups * outputs)});
  if (t.chance(4) && groups * outputs < 3 && !shape.window.dilations.empty()) {
    shape.window.dilations.back() = 150;
    shape.input[shape.input.size() - 2] += 450;
  }
  const Ints to_planes = shape.kernel.size() == 1 ? Ints{0, 2, 1} : Ints{0, 3, 1, 2};
  Shape planes;
  for (const int64_t axis : to_planes) planes.push_back(shape.input[axis]);
  Value* x = t.graph.add(Transpose{inverse_permutation(to_planes)}, {products.input(planes)});
  Value* y = nullptr;
  if (is_transposed) {
    for (size_t axis = 0; axis < shape.window.pads_begin.size(); ++axis)
      shape.window.pads_begin[axis] = t.between(0, shape.kernel[axis] - 1);
    shape.window.pads_end.clear();
    const Shape weights = Products::weights_shape(groups * inputs, shape.kernel, outputs);
    y = products.add(ConvTranspose{shape.window, groups, Ints(shape.kernel.size(), t.between(0, 1))}, x, weights,
                     static_cast<int>(weights.size()) - 1, groups * outputs);
  } else {
    y = products.conv(x, groups * outputs, shape.kernel, shape.window, groups);
  }
  t.graph.add_output(t.graph.add(Transpose{to_planes}, {y}));
}

void transposed_convolution(Trial& t, Products& products) {
  const int64_t groups = t.one_of({1, 1, 2, 19});
  const bool is_depthwise = groups > 2;
  RandomWindow shape(t, groups * (is_depthwise ? 1 : t.between(1, 9)), 4);
  for (int64_t& pad : shape.window.pads_begin) pad = std::min<int64_t>(pad, 1);
  shape.window.pads_end.clear();
  for (size_t axis = 1; axis + 1 < shape.input.size(); ++axis) shape.input[axis] = t.between(2, 7);
  const int64_t outputs = is_depthwise ? 1 : t.between(1, 20);
  const Shape weights = Products::weights_shape(shape.input.back(), shape.kernel, outputs);
  const ConvTranspose op{shape.window, groups, Ints(shape.kernel.size(), t.between(0, 1))};
  t.graph.add_output(
      products.add(op, products.input(shape.input), weights, static_cast<int>(weights.size()) - 1, groups * outputs));
}

/// Long enough that neighbouring pixels are joined.
void few_outputs(Trial& t, Products& products) {
  RandomWindow shape(t, t.between(1, 5), 9);
  shape.input[shape.input.size() - 2] += t.between(40, 200);
  t.graph.add_output(products.conv(products.input(shape.input), t.one_of({1, 2, 3, 8}), shape.kernel, shape.window));
}

/// Wide enough that Winograd's tiles of either size are chosen.
void square_window(Trial& t, Products& products) {
  Value* x = products.input({t.between(1, 2), t.between(5, 18), t.between(6, 18), t.one_of({32, 37, 48})});
  const Ints window(2, t.chance(4) ? 5 : 3);
  t.graph.add_output(products.conv(x, t.one_of({32, 41, 70}), window, t.chance(4) ? Window{} : kSame));
}

/// Large enough to run in bands.
void bottleneck(Trial& t, Products& products) {
  const int64_t wide = t.one_of({40, 48});
  const auto window = [&] { return Window{.strides = Ints(2, t.between(1, 2)), .padding = Padding::SameUpper}; };
  const int64_t side = t.between(58, 64);
  Value* x = products.input({1, side, side, 2});
  if (is_quantized(x->type)) x = products.input({1, 2 * side, 2 * side, 2});
  x = products.conv(x, wide, {1, t.between(1, 2)}, kSame);
  x = t.chance(3) ? t.graph.add(Pool{PoolKind::Max, {3, 3}, window()}, {x})
                  : products.conv(x, wide, {3, 3}, window(), wide);
  t.graph.add_output(products.conv(x, 3, {t.between(1, 2), 1}, kSame));
}

void matrix_product(Trial& t, Products& products) {
  const int64_t depth = t.one_of({1, 7, 32, 130, 1100});
  const int64_t columns = t.one_of({1, 9, 32, 50, 129});
  t.graph.add_output(
      products.add(MatMul{}, products.input({t.between(1, 2), t.between(1, 14), depth}), {depth, columns}, 1, columns));
}

/// Pixels of 512 bytes, which get a gap between them in the arena and in a pipeline's rings.
void skewed_rows(Trial& t, Products& products) {
  const int64_t side = t.one_of({3, 5, 24});
  Value* x = products.input({t.between(1, 2), side, side, 2});
  const auto channels = static_cast<int64_t>(512 / byte_size(x->type.data_type()));
  Value* wide = products.conv(x, channels, {1, 1}, {});
  x = t.chance(3) ? t.graph.add(Pool{PoolKind::Max, {3, 3}, kSame}, {wide})
                  : products.conv(wide, channels, {3, 3}, kSame, channels);
  if (!is_quantized(x->type) && t.chance()) x = t.graph.add(Binary{BinaryKind::Add}, {x, wide});
  t.graph.add_output(products.conv(x, 3, {1, t.between(1, 2)}, kSame));
}

struct Family {
  const char* name;
  void (*build)(Trial&, Products&);
  unsigned trials;
};

class ProductFamily : public ::testing::TestWithParam<Family> {
 protected:
  static void compare(unsigned trials, Allowance allowance, std::initializer_list<DataType> types) {
    compare_with_reference(trials, allowance, [&](Trial& t) {
      Products products(t, t.one_of(types));
      GetParam().build(t, products);
    });
  }
};

TEST_P(ProductFamily, FloatsMatch) { compare(GetParam().trials, kFloats, {Float32}); }
TEST_P(ProductFamily, HalvesAreClose) {
  compare_halves_with_reference(GetParam().trials / 2, [](Trial& t) {
    Products products(t, Float32);
    // With a quantised matrix, fast precision rounds the input to int8, which has tests of its own.
    products.has_float_matrices = true;
    GetParam().build(t, products);
  });
}
TEST_P(ProductFamily, BytesAreIdentical) { compare(GetParam().trials, kExact, {Int8, UInt8}); }
TEST_P(ProductFamily, ShortsAreIdentical) { compare(GetParam().trials / 3, kExact, {Int16, UInt16}); }

INSTANTIATE_TEST_SUITE_P(
    Cpu, ProductFamily,
    ::testing::Values(Family{"Dense", dense_convolution, 60}, Family{"Depthwise", depthwise_convolution, 60},
                      Family{"SquareDepthwise", square_depthwise, 30}, Family{"SmallGroups", small_groups, 30},
                      Family{"Transposed", transposed_convolution, 40}, Family{"ThreeByThree", square_window, 10},
                      Family{"FewOutputs", few_outputs, 18}, Family{"Bottleneck", bottleneck, 4},
                      Family{"StripsOfThree", strips_of_three, 80}, Family{"LongLine", long_line, 12},
                      Family{"StridedLine", strided_line, 4}, Family{"WideDepthwise", wide_depthwise, 18},
                      Family{"OnPlanes", on_planes, 150}, Family{"SkewedRows", skewed_rows, 12},
                      Family{"MatMul", matrix_product, 50}),
    [](const auto& info) { return info.param.name; });

/// Where the processor computes in float16, the tensors between these layers have that type.
TEST(CpuProducts, LayersAtFastPrecisionAreClose) {
  compare_with_reference(80, {.tolerance = 0.03, .is_fast = true}, [](Trial& t) {
    Products products(t, Float32);
    products.has_float_weights = true;
    const int64_t channels = t.one_of({5, 8, 20, 37, 140});
    const Window window{
        .strides = Ints(2, t.between(1, 2)), .dilations = Ints(2, t.one_of({1, 1, 2})), .padding = Padding::SameUpper};
    Value* first = products.conv(t.input(Float32, {1, t.between(1, 12), t.between(1, 12), 3}), channels, {1, 1}, {});
    Value* x = first;
    switch (t.between(0, 3)) {
      case 0: x = products.conv(x, channels, Ints(2, t.one_of({2, 3, 3, 5})), window, channels); break;
      case 1: x = products.conv(x, channels, {3, 3}, kSame); break;
      case 2: x = t.graph.add(Pool{t.one_of({PoolKind::Max, PoolKind::Average}), {2, 2}, kSame}, {x}); break;
      default: x = t.graph.add(Concat{3}, {x, products.conv(x, 12, {1, 1}, {})});
    }
    if (x->shape == first->shape && t.chance()) x = t.graph.add(Binary{BinaryKind::Add}, {x, first});
    t.graph.add_output(t.graph.add(Conv{}, {x, t.constant(Float32, {9, 1, 1, x->shape.back().number()})}));
  });
}

/// The commonest form of int8, which NEON requantises in the fewest steps. Many of these sums are ties.
TEST(CpuProducts, TiesGoToEvenWithAnyZeroPoint) {
  compare_with_reference(24, kExact, [](Trial& t) {
    const bool is_depthwise = t.chance();
    Value* x = t.input(ElementType(Int8, 1, -128), {1, 5, 7, 16});
    Value* weights = t.graph.constant(filled(ElementType(Int8, 1, 0), {16, 3, 3, is_depthwise ? 1 : 16}, 1).clone());
    const ElementType result(Int8, is_depthwise ? 8.0F : 128.0F, t.one_of({-128, -127, -100}));
    t.graph.add_output(t.graph.add(Conv{kSame, is_depthwise ? 16 : 1}, {x, weights}, result));
  });
}

TEST(CpuProducts, AnOutlierInALineSpoilsOnlyItsOwnWindows) {
  compare_with_reference(8, kFloats, [](Trial& t) {
    const Tensor x = random_tensor(t.random, Float32, {1, 150, 64});
    x.data<float>()[t.between(0, x.size() - 1)] = t.one_of({kInfinity, NAN});
    t.graph.add_output(t.graph.add(Conv{kSame}, {t.input(x), t.constant(Float32, {64, t.between(3, 7), 64})}));
  });
  compare_with_reference(2, kFloats, [](Trial& t) {
    const Tensor x = random_tensor(t.random, Float32, {1, 250, 128});
    x.data<float>()[t.between(0, x.size() - 1)] = NAN;
    t.graph.add_output(
        t.graph.add(Conv{{.strides = {2}}}, {t.input(x), t.constant(Float32, {128, t.between(4, 5), 128})}));
  });
}

/// Every product is as large as can be and of one sign, which is what saturates a shortcut or overflows a sum.
TEST(CpuProducts, ExtremeValuesAreIdentical) {
  compare_with_reference(32, kExact, [](Trial& t) {
    const auto extreme = [&](const Shape& shape) {
      const DataType type = t.one_of({Int8, UInt8});
      const auto [lowest, highest] = range_of(type);
      const bool high = t.chance();
      const ElementType coded(type, 1, static_cast<int32_t>(type == Int8 && t.chance() ? 0 : high ? lowest : highest));
      return tensor_of_integers(coded, shape, Ints(element_count(shape), high ? highest : lowest));
    };
    const bool is_long = t.chance(4);
    const int64_t channels = is_long ? 70001 : t.one_of({32, 128});
    const int64_t groups = !is_long && t.chance(3) ? channels : 1;
    const int64_t kernel = is_long ? 1 : 3;
    Value* x = t.input(extreme({1, is_long ? 1 : 8, is_long ? 2 : 12, channels}));
    Value* weights = t.graph.constant(extreme({groups > 1 ? groups
                                               : is_long  ? 2
                                                          : 32,
                                               kernel, kernel, channels / groups}));
    const int64_t depth = kernel * kernel * (channels / groups);
    const auto largest = static_cast<float>(depth) * 255 * 255;
    t.graph.add_output(t.graph.add(Conv{kSame, groups}, {x, weights}, ElementType(Int8, largest / 127, 0)));
  });
}

/// The Winograd and pixel-group layers compute neighbouring outputs together, and must still keep them apart.
TEST(CpuProducts, AnOutlierSpoilsOnlyItsOwnWindows) {
  compare_with_reference(36, kFloats, [](Trial& t) {
    const bool has_few_outputs = t.chance();
    const int64_t channels = has_few_outputs ? t.between(1, 4) : t.one_of({32, 37});
    const Tensor x =
        random_tensor(t.random, Float32, {1, t.between(9, 18), has_few_outputs ? 90 : t.between(9, 18), channels});
    const float outlier = t.one_of<float>({NAN, kInfinity, -kInfinity, -3.4e38F});
    for (int k = 0; k < 2; ++k) x.data<float>()[t.between(0, x.size() - 1)] = outlier;
    const int64_t taps = t.one_of({3, 5});
    const Tensor weights =
        random_tensor(t.random, Float32, {has_few_outputs ? t.between(1, 3) : 41, taps, taps, channels});
    for (float& weight : std::span(weights.data<float>(), weights.size())) weight /= 4;
    Value* y = t.graph.add(Conv{kSame}, {t.input(x), t.graph.constant(weights)});
    // Errors are measured against the largest result, which must not be an outlier's.
    t.graph.add_output(t.graph.add(Unary{UnaryKind::Clamp, -10, 10}, {y}));
  });
}

/// Each size takes the form that suits it, which for floats is made from another form.
TEST(CpuProducts, FreeSizesMatch) {
  compare_with_reference(24, kFloats, [](Trial& t) {
    const bool is_line = t.chance(4);
    const bool is_quantized = !is_line && t.chance();
    const int64_t side = t.one_of({1, 3, 6, 17});
    Value* x = t.free_input(is_quantized ? t.quantized(Int8, 2) : Float32,
                            is_line ? Shape{1, side * side, 67} : Shape{1, side, side + 1, 67});
    Value* weights = t.constant(is_quantized ? ElementType(Int8, 0.01F, 0) : Float32,
                                is_line ? Shape{75, 5, 67} : Shape{75, 3, 3, 67});
    t.graph.add_output(t.graph.add(Conv{kSame}, {x, weights, t.constant(Float32, {75})},
                                   is_quantized ? t.quantized(Int8, 60) : Float32));
  });
}

/// Mostly small, as trained ones are, with a few at the ends of int8. Inputs of 255 would saturate any wrong pair.
TEST(CpuProducts, BellShapedWeightsAreIdentical) {
  compare_with_reference(40, kExact, [](Trial& t) {
    const int64_t kernel = t.one_of({1, 1, 3});
    const Shape filters{t.one_of({5, 16, 43}), kernel, kernel, t.one_of({16, 48, 125, 160})};
    std::normal_distribution<double> normal(0, t.one_of({10, 35, 50}));
    Ints weights(element_count(filters));
    for (int64_t& weight : weights) weight = std::clamp<int64_t>(std::lround(normal(t.random)), -128, 127);
    const Shape image{1, t.between(1, 5), t.between(1, 9), filters.back()};
    const ElementType type = t.quantized(t.one_of({Int8, UInt8}), 2);
    const Tensor x =
        t.chance() ? random_tensor(t.random, type, image)
                   : tensor_of_integers(type, image, Ints(element_count(image), range_of(type.data_type()).highest));
    const Values operands{t.input(x),
                          t.graph.constant(tensor_of_integers(ElementType(Int8, 0.01F, 0), filters, weights))};
    t.graph.add_output(
        t.graph.add(Conv{{.strides = {2, 1}, .padding = Padding::SameUpper}}, operands, ElementType(Int16, 0.004F, 0)));
  });
}

/// Their biases lie near the ends of int32, and their results on or beside the step from one number to the next.
TEST(CpuProducts, DeadChannelsAreIdentical) {
  compare_with_reference(40, kExact, [](Trial& t) {
    constexpr int64_t kChannels = 40;
    const int64_t groups = t.one_of<int64_t>({1, 1, kChannels});
    const int64_t kernel = t.one_of({1, 3});
    Quantization scales{{}, std::vector<int32_t>(kChannels), 0};
    Ints biases;
    for (int64_t c = 0; c < kChannels; ++c) {
      biases.push_back(t.one_of({1, -1}) * (INT32_MAX - t.between(0, 1 << t.between(0, 29))));
      const double result = static_cast<double>(t.between(0, 140)) + t.one_of({0.5, 0.5, 0.2});
      scales.scales.push_back(static_cast<float>(result / std::abs(static_cast<double>(biases.back()))));
    }
    const Values operands{t.input(ElementType(UInt8, 1, 128), {1, 9, 12, kChannels}),
                          t.constant({Int8, scales}, {kChannels, kernel, kernel, kChannels / groups}),
                          t.graph.constant(tensor_of_integers(Int32, {kChannels}, biases))};
    t.graph.add_output(t.graph.add(Conv{kSame, groups}, operands, ElementType(Int8, 1, t.one_of({0, 7}))));
  });
}

TEST(CpuProducts, DoublesMatch) {
  compare_with_reference(30, {.tolerance = 1e-14}, [](Trial& t) {
    const int64_t depth = t.one_of({1, 9, 150});
    const int64_t columns = t.one_of({1, 7, 49, 130});
    Values operands{t.strided_input(Float64, {2, t.between(1, 14), depth}),
                    t.chance() ? t.constant(Float64, {depth, columns}) : t.input(Float64, {2, depth, columns})};
    if (t.chance()) operands.push_back(t.constant(Float64, {columns}));
    t.graph.add_output(t.graph.add(MatMul{}, operands));
  });
}

TEST(CpuProducts, ScaledChannelsMatch) {
  compare_with_reference(24, kFloats, [](Trial& t) {
    Products products(t, Float32);
    const int64_t images = t.between(1, 2);
    const int64_t channels = t.one_of({3, 16, 21});
    const int64_t side = t.one_of({9, 19, 45});
    Values factors{products.input({images, side, side + 1, channels}), products.input({images, 1, 1, channels})};
    if (t.chance()) std::swap(factors[0], factors[1]);
    Value* y = products.conv(t.graph.add(Binary{BinaryKind::Mul}, factors), t.one_of({5, 16, 70}), {1, 1},
                             {.strides = Ints(2, t.chance(4) ? 2 : 1)});
    t.graph.add_output(t.chance() ? y : products.conv(y, 4, {1, 1}, {}));
  });
}

/// Large enough to be packed by several threads, and to stay as bytes where the kernel takes 16 bits.
TEST(CpuProducts, LargeWeightsAreIdentical) {
  compare_with_reference(12, kExact, [](Trial& t) {
    Products products(t, t.one_of({Int8, UInt8, Int16}));
    const int64_t depth = t.one_of({601, 640});
    t.graph.add_output(products.add(MatMul{}, products.input({t.one_of({1, 1, 2, 7}), depth}), {depth, 450}, 1, 450));
  });
}

TEST(CpuProducts, WeightsWithInnermostTapsMatch) {
  compare_with_reference(8, kFloats, [](Trial& t) {
    const RandomWindow shape(t, t.one_of({3, 16, 37}), 3);
    Shape stored(shape.kernel);
    stored.insert(0, shape.input.back());
    stored.insert(0, t.one_of({16, 70}));
    const Tensor weights =
        random_tensor(t.random, Float32, stored).permute(stored.size() == 4 ? Ints{0, 2, 3, 1} : Ints{0, 2, 1});
    t.graph.add_output(t.graph.add(Conv{shape.window}, {t.input(Float32, shape.input), t.graph.constant(weights)}));
  });
}

TEST(CpuProducts, BatchedMatricesMatch) {
  compare_with_reference(60, kFloats, [](Trial& t) {
    const DataType stored = t.one_of({Float32, Float32, Int8, UInt8});
    const auto type = [&](float span) { return stored == Float32 ? ElementType(Float32) : t.quantized(stored, span); };
    const int64_t depth = t.between(1, 70);
    Value* a = t.strided_input(type(2), {t.one_of({1, 3}), 2, t.one_of({1, 3, 5, 60}), depth});
    Value* b = t.strided_input(type(2), {3, t.one_of({1, 2}), depth, t.between(1, 70)});
    t.graph.add_output(t.graph.add(MatMul{}, {a, b}, type(10)));
  });
}

TEST(CpuProducts, BlockedWeightsMatch) {
  compare_with_reference(20, kFloats, [](Trial& t) {
    const int64_t block = t.one_of({7, 16, 32});
    const int64_t depth = t.between(1, 200);
    const int64_t columns = t.between(1, 80);
    Quantization quantization{.axis = 0, .block_size = block};
    for (int64_t k = 0; k < (depth + block - 1) / block * columns; ++k) {
      quantization.scales.push_back(static_cast<float>(t.between(1, 9)) / 40);
      quantization.zero_points.push_back(static_cast<int32_t>(t.between(0, 15)));
    }
    Value* weights = t.constant({t.one_of({UInt4, UInt8}), quantization}, {depth, columns});
    t.graph.add_output(t.graph.add(MatMul{}, {t.input(Float32, {t.between(1, 9), depth}), weights}));
  });
}

TEST(CpuProducts, DynamicallyQuantizedAreIdentical) {
  compare_with_reference(45, kExact, [](Trial& t) {
    const auto scheme = t.one_of({DynamicScheme::Unsigned, DynamicScheme::Symmetric, DynamicScheme::Asymmetric});
    const bool convolves = t.chance();
    const int64_t channels = t.between(2, 40);
    const int64_t groups = convolves && t.chance() ? channels : 1;
    const int64_t outer_axes = t.between(0, convolves ? 1 : 3);
    const Node* x = t.graph.add_node(DynamicQuantize{scheme, outer_axes}, {t.input(Float32, {2, 5, 6, channels})});
    const DataType stored = t.one_of({Int8, UInt8});
    Value* weights = t.constant(stored, convolves ? Shape{channels, 3, 3, channels / groups} : Shape{channels, 19});
    const Values operands{x->output(0), weights, nullptr, x->output(2), t.chance() ? t.constant(stored, {}) : nullptr};
    Value* sums = convolves ? t.graph.add(Conv{kSame, groups}, operands) : t.graph.add(MatMul{}, operands);
    t.graph.add_output(t.chance() ? sums : t.graph.add(Dequantize{}, {sums, x->output(1)}));
  });
}

TEST(CpuProducts, OutputsThatNoTapReachesStayFinite) {
  compare_with_reference(8, kFloats, [](Trial& t) {
    const int64_t groups = t.one_of({1, 2});
    Value* x = t.input(floats({1, 2, 1, 2}, {kInfinity, 1, 2, -kInfinity}));
    const ConvTranspose op{{.strides = {3, 2}}, groups, {1, 1}};
    t.graph.add_output(t.graph.add(op, {x, t.constant(Float32, {2, 2, 1, 1}), t.constant(Float32, {groups})}));
  });
}

}  // namespace
}  // namespace ferrule::testing
