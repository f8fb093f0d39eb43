// Convolutions, pools and products, with what a network puts round them.
#include <algorithm>
#include <cmath>
#include <utility>

#include "random/generator.h"

namespace ferrule::testing {
namespace {

using enum DataType;

int64_t channel_axis(const Generator& g, Term x) { return x.axis(g.style.channels_first ? 1 : -1); }
int64_t channels_of(const Generator& g, Term x) { return x.dim(channel_axis(g, x)).number(); }
Term to_window(const Generator& g, Term x) { return g.style.channels_first ? x.channels_last() : x; }
Term from_window(const Generator& g, Term x) { return g.style.channels_first ? x.channels_first() : x; }

Term image(Generator& g, Term x) {
  require(x.rank() >= 3 && x.rank() <= 5, "it is no image");
  return is_real(x.type()) ? x : g.floats(x);
}

/// Keeps the plain evaluations quick.
void limit_work(Generator& g, Term x, int64_t products_per_element) {
  for (size_t run = 0; run < kRuns; ++run) {
    int64_t products = products_per_element;
    for (const Size& size : g.sizes_of(x)) products *= size.runs[run];
    require(products <= (g.style.large ? 3'000'000 : 200'000), "it is too much work");
  }
}

/// Whether `x` may be a quantised tensor's elements, moved about.
bool stems_from_integers(const Value* x) {
  for (const Node* node = x->producer; node; node = node->input(0)->producer) {
    if (node->as<Dequantize>() || is_quantized(node->input(0)->type)) return true;
    if (kind_of(node->op) == OpKind::Elementwise) break;
  }
  return false;
}

/// Weights and a bias, in a form that suits `x`, and of a size that keeps its magnitude.
Values parameters(Generator& g, Term x, const Shape& shape, int axis, int64_t outputs) {
  const int64_t depth = element_count(shape) / std::max<int64_t>(outputs, 1);
  const double magnitude = 2 / std::sqrt(static_cast<double>(depth + 1));
  const bool has_bias = !g.chance(3);
  const bool is_dequantized = produced_by<Dequantize>(x) && x->producer->input(1)->rank() == 0;
  if (!is_quantized(x.type()) && !is_dequantized && !g.chance(8)) {
    const Term weights = g.chance(8)   ? g.input(x.type(), Sizes(shape.begin(), shape.end()), magnitude)
                         : g.chance(8) ? g.constant(Float16, shape, magnitude).cast(x.type())
                                       : g.constant(x.type(), shape, magnitude);
    return {weights, has_bias ? g.constant(x.type(), {outputs}) : Term()};
  }

  const DataType stored = g.one_of({Int8, Int8, Int8, Int8, UInt8, Int4});
  const auto [lowest, highest] = range_of(stored);
  const int64_t offset = g.chance(4) ? 3 : 0;
  Quantization steps{.axis = axis};
  for (int64_t count = g.chance() ? 1 : std::max<int64_t>(shape[axis], 1); count > 0; --count) {
    steps.scales.push_back(g.real(1, 3) * static_cast<float>(magnitude) / static_cast<float>(highest - lowest));
    steps.zero_points.push_back(static_cast<int32_t>((lowest + highest + 1) / 2 + g.between(-offset, offset)));
  }
  const Tensor weights = g.tensor({stored, steps}, shape);
  Ints units(outputs);
  for (int64_t& unit : units) unit = g.between(-20, 20) * g.between(0, highest - lowest);
  if (is_quantized(x.type())) {
    return {g.constant(weights), has_bias ? g.constant(tensor_of_integers(Int32, {outputs}, units)) : Term()};
  }

  // A quantiser writes a bias in whole units of the sum. The passes round any other, which may tip a result by a step.
  const bool keeps_bias = has_bias && (is_dequantized || !stems_from_integers(x));
  const double input_scale = is_dequantized ? reals(x->producer->input(1)->data)[0] : 0.01;
  Reals bias(units.begin(), units.end());
  for (size_t c = 0; c < bias.size(); ++c) bias[c] *= input_scale * steps.scales[c % steps.scales.size()];
  Shape grid(shape.size() - axis, 1);
  grid[0] = std::ssize(steps.scales);
  const Term scales = g.constant(tensor_of_reals(x.type(), grid, {steps.scales.begin(), steps.scales.end()}));
  const Term zeros = g.constant(tensor_of_integers(stored, grid, {steps.zero_points.begin(), steps.zero_points.end()}));
  return {g.constant(weights.reinterpret(stored)).then(Dequantize{}, {scales, zeros}),
          keeps_bias ? g.constant(tensor_of_reals(x.type(), {outputs}, bias)) : Term()};
}

struct Filter {
  Ints kernel;
  Window window;
};

Filter square_filter(Term x, int64_t size, int64_t stride = 1) {
  const size_t rank = x.rank() - 2;
  return {Ints(rank, size), {.strides = Ints(rank, stride), .padding = Padding::SameUpper}};
}

Filter any_filter(Generator& g, Term x) {
  if (g.chance(3)) return square_filter(x, g.one_of({1, 3, 3, 5}), g.one_of({1, 1, 2}));
  Filter filter{.window = {.padding = g.chance(4) ? Padding::SameLower : Padding::Explicit}};
  for (size_t axis = 2; axis < x.rank(); ++axis) {
    const int64_t size = filter.kernel.emplace_back(g.between(1, x.rank() == 5 ? 2 : 4));
    filter.window.strides.push_back(g.one_of({1, 1, 2, 3}));
    filter.window.dilations.push_back(g.one_of({1, 1, 1, 2}));
    if (filter.window.padding != Padding::Explicit) continue;
    filter.window.pads_begin.push_back(g.between(0, size - (g.chance(6) ? 0 : 1)));
    filter.window.pads_end.push_back(g.between(0, size - (g.chance(6) ? 0 : 1)));
  }
  return filter;
}

Shape weight_shape(int64_t first, const Ints& kernel, int64_t last) {
  Shape shape(kernel);
  shape.insert(0, first);
  shape.push_back(last);
  return shape;
}

Term convolve(Generator& g, Term x, int64_t outputs, const Filter& filter, int64_t groups = 1) {
  limit_work(g, x, element_count(Shape(filter.kernel)) * outputs / std::max<int64_t>(groups, 1));
  const Shape shape = weight_shape(outputs, filter.kernel, channels_of(g, x) / std::max<int64_t>(groups, 1));
  const Values own = parameters(g, x, shape, 0, outputs);
  return from_window(g, g.apply(Conv{filter.window, groups}, {to_window(g, x), own[0], own[1]}));
}

/// What follows a product: a batch norm, a residual and an activation, or some of them.
Term finish(Generator& g, Term y, int64_t axis) {
  if (is_float(y.type().data_type()) && !g.style.qdq && y.dim(axis).known() && g.chance(3)) {
    Shape shape(y.rank() - axis, 1);
    shape[0] = y.dim(axis).number();
    y = y * (g.constant(y.type(), shape) + g.one_of({0.0, 1.5}));
    y = g.chance(4) ? g.constant(y.type(), shape) - y : y + g.constant(y.type(), shape);
  }
  if (g.chance(3)) y = g.apply(Binary{BinaryKind::Add}, {g.styled(y), g.styled(g.twin(y))});
  return g.styled(g.chance(3) ? y : activation(g, y));
}

Term layer(Generator& g, Term x, int64_t outputs, const Filter& filter, int64_t groups = 1) {
  return finish(g, convolve(g, x, outputs, filter, groups), channel_axis(g, x));
}

Term maybe_padded(Generator& g, Term x) {
  if (!g.chance(5)) return x;
  const int64_t axis = g.between(1, std::ssize(x->shape) - 2) + (g.style.channels_first ? 1 : 0);
  return g.styled(x.then(Pad{{axis}}, {x.ints({g.between(0, 2), g.between(0, 2)})}));
}

int64_t some_groups(Generator& g, int64_t channels) {
  const int64_t groups = g.one_of<int64_t>({1, 1, 1, 2, 3, channels, channels});
  return groups > 0 && channels % groups == 0 ? groups : 1;
}

Term convolution(Generator& g, Term x) {
  x = maybe_padded(g, image(g, x));
  const int64_t groups = some_groups(g, channels_of(g, x));
  return layer(g, x, groups * (groups <= 3 ? g.width() : g.one_of({1, 1, 1, 2})), any_filter(g, x), groups);
}

/// Wide enough for Winograd's method.
Term wide_convolution(Generator& g, Term x) {
  require(x.rank() == 4, "it is no picture");
  x = image(g, x);
  if (channels_of(g, x) < 12) x = g.styled(convolve(g, x, g.between(12, 20), square_filter(x, 1)));
  Filter filter = square_filter(x, 3);
  if (g.chance(3)) filter.window = {.pads_begin = {g.between(0, 2), 1}, .pads_end = {1, g.between(0, 2)}};
  return layer(g, x, g.one_of({16, 16, 17, 24, 32}), filter);
}

Term pool(Generator& g, Term x) {
  x = maybe_padded(g, x.type() == Bool || g.chance() ? image(g, x) : x);
  require(x.rank() >= 3, "it is no image");
  // No format says what a pool makes of an empty image and its padding.
  for (int64_t axis = 1; axis < std::ssize(x->shape); ++axis) require(g.least(x, axis) > 0, "the image is empty");
  Filter filter = any_filter(g, x);
  filter.window.ceil = filter.window.padding == Padding::Explicit && g.chance(3);
  const Term pixels = to_window(g, x);
  if (g.chance(5)) {
    filter.window = {};
    for (size_t axis = 0; axis < filter.kernel.size(); ++axis) filter.kernel[axis] = pixels->shape[axis + 1].number();
  }
  const Pool op{g.up_to(PoolKind::Average), filter.kernel, filter.window, g.chance()};
  return from_window(g, g.chance(4) ? g.apply(op, {pixels}) : pixels.then(op));
}

/// With free sizes, the cpu back end runs these layers as a pipeline.
Term bottleneck(Generator& g, Term x) {
  x = image(g, x);
  const int64_t wide = g.width();
  Term y = layer(g, x, wide, square_filter(x, 1));
  y = g.chance(4) ? g.styled(pool(g, y)) : layer(g, y, wide, any_filter(g, y), wide);
  y = g.styled(convolve(g, y, channels_of(g, x), square_filter(x, 1)));
  return y->shape == x->shape ? g.apply(Binary{BinaryKind::Add}, {y, x}) : y;
}

Term squeeze_and_excite(Generator& g, Term x) {
  x = image(g, x);
  Ints spatial;
  for (int64_t axis = 1; axis < std::ssize(x->shape); ++axis) {
    if (axis != channel_axis(g, x)) spatial.push_back(axis);
  }
  const Filter pointwise = square_filter(x, 1);
  Term gate = layer(g, g.styled(g.apply(Reduce{ReduceKind::Mean, spatial}, {x})), g.between(1, 4), pointwise);
  gate = g.styled(g.apply(kSigmoid, {convolve(g, gate, channels_of(g, x), pointwise)}));
  const Term scaled = g.styled(g.apply(Binary{BinaryKind::Mul}, g.chance() ? Values{x, gate} : Values{gate, x}));
  return layer(g, scaled, g.chance() ? g.between(1, 4) : g.width(), g.chance(4) ? any_filter(g, x) : pointwise);
}

Term transposed_convolution(Generator& g, Term x) {
  x = image(g, x);
  const int64_t groups = some_groups(g, channels_of(g, x));
  const int64_t each = groups <= 3 ? g.width() : 1;
  const Filter filter = any_filter(g, x);
  limit_work(g, x, element_count(Shape(filter.kernel)) * each * 2);
  ConvTranspose op{filter.window, groups};
  for (const int64_t stride : filter.window.strides) op.output_padding.push_back(g.between(0, stride - 1));
  const Shape shape = weight_shape(channels_of(g, x), filter.kernel, each);
  const Values own = parameters(g, x, shape, static_cast<int>(shape.size()) - 1, groups * each);
  return finish(g, from_window(g, g.apply(op, {to_window(g, x), own[0], own[1]})), channel_axis(g, x));
}

Term dense(Generator& g, Term x) {
  if (!is_real(x.type())) x = g.floats(x);
  const int64_t outputs = g.width();
  limit_work(g, x, outputs);
  const Values own = parameters(g, x, {x.dim(-1).number(), outputs}, 1, outputs);
  if (x.rank() < 3 || !g.chance(4)) return finish(g, g.apply(MatMul{}, {x, own[0], own[1]}), x.axis(-1));
  const Term rows = g.apply(MatMul{}, {x.flatten(0, x.axis(-1)), own[0], own[1]});
  return finish(g, rows.reshape(x.sizes(0, -1).concat(0, {x.ints({outputs})})), x.axis(-1));
}

/// The weights of a language model: 4 or 8 bits, with a scale for each block of a column.
Term blocked_product(Generator& g, Term x) {
  x = g.floats(x);
  const Shape shape{x.dim(-1).number(), g.width()};
  limit_work(g, x, shape[1]);
  const DataType stored = g.one_of({Int4, UInt4, Int8});
  const int64_t block = g.one_of({4, 16, 32});
  const Shape grid{(shape[0] + block - 1) / block, shape[1]};
  const Term scales = g.constant(x.type(), grid, 0.01) + 0.02;
  const Term weights =
      g.constant(stored, shape).then(Dequantize{0, block}, {scales, g.chance() ? g.constant(stored, grid) : Term()});
  return finish(g, x.matmul(weights), x.axis(-1));
}

/// As JAX spells it, with indices that may be out of range.
Term embedding(Generator& g, Term x) {
  const int64_t rows = g.between(1, 9);
  const Term indices = (x.type() == Int64 ? x : x.cast(Int32)).with_trailing_axes(x.rank() + 1);
  const Term positions = x.ints({rows}).range().cast(indices.type());
  return indices.binary(BinaryKind::Equal, positions)
      .cast(Float32)
      .matmul(g.constant(Float32, {rows, g.between(1, 5)}));
}

Term batched_product(Generator& g, Term x) {
  require(x.rank() >= 2, "it is no matrix");
  limit_work(g, x, g.least(x, -2));
  if (g.chance(3)) return g.apply(MatMul{}, {x, g.twin(x).move_axis(-1, -2)});
  Sizes sizes = g.sizes_of(x);
  sizes.end()[-2] = std::exchange(sizes.back(), g.size(1, 20));
  for (Size& size : std::span(sizes).first(x.rank() - 2)) size = g.chance(3) ? 1 : size;
  sizes.erase(sizes.begin(), sizes.begin() + g.between(0, std::ssize(sizes) - 2));
  return g.apply(MatMul{}, {x, g.input(x.type(), sizes)});
}

/// As ONNX Runtime's dynamic quantiser writes a product.
Term dynamic_product(Generator& g, Term x) {
  const Term steps = x.cast(Float32).then(DynamicQuantize{g.up_to(DynamicScheme::Asymmetric), g.between(0, 1)});
  const Term weights = g.constant(Int8, {x.dim(-1).number(), g.width()});
  const Term sums = steps.then(MatMul{}, {weights, nullptr, steps.sibling(2)});
  return sums.cast(Float32) * (steps.sibling(1) * 0.01);
}

Term resizing(Generator& g, Term x) {
  x = image(g, x);
  Resize op{.interpolation = g.up_to(Interpolation::Cubic),
            .coordinates = g.up_to(Coordinates::HalfPixelNearest),
            .rounding = g.up_to(Rounding::Ceil),
            .multiplies = g.chance()};
  op.antialias = op.interpolation == Interpolation::Linear && g.chance(6);
  const int64_t first = g.style.channels_first ? 2 : 1;
  op.axes = x.rank() == 3 ? Ints{first} : Ints{first, first + 1};
  const bool by_scales = g.chance();
  Reals target(op.axes.size());
  for (double& each : target)
    each = by_scales ? g.one_of({2.0, 2.0, 1.0, 0.5, 1.5}) : static_cast<double>(g.between(1, 11));
  return x.then(op, {g.constant(tensor_of_reals(by_scales ? Float32 : Int64, {std::ssize(target)}, target))});
}

Term sampling(Generator& g, Term x) {
  require(x.rank() == 4, "it is no picture");
  x = to_window(g, x.cast(Float32));
  const Term grid = g.input(Float32, {g.sizes_of(x)[0], g.size(1, 4), g.size(1, 4), 2}, 1.3);
  const GridSample op{Interpolation::Linear, g.up_to(GridPadding::Reflection), g.up_to(GridUnits::Centers)};
  return from_window(g, x.then(op, {grid}));
}

}  // namespace

Motifs layer_motifs() {
  return {{convolution, 14},    {wide_convolution, 4},   {pool, 6},
          {bottleneck, 7},      {squeeze_and_excite, 5}, {transposed_convolution, 4},
          {dense, 7},           {batched_product, 4},    {dynamic_product, 2},
          {blocked_product, 2}, {embedding, 1},          {resizing, 4},
          {sampling, 1}};
}

}  // namespace ferrule::testing
