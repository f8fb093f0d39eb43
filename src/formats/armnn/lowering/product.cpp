#include <algorithm>

#include "base/arithmetic.h"
#include "ferrule/ops/matmul.h"
#include "formats/armnn/lowering/window.h"
#include "ops/convolution.h"

// Convolutions and matrix products.
namespace ferrule::armnn {
namespace {

/// Where a layer's table has its constants. Newer files pass them as inputs 1 and 2 instead.
enum { kWeights = 2, kBias };

Term operand(const Lowering& layer, int field, std::string_view what) {
  return layer.input_count() > 1 ? layer.input(field - 1) : layer.constant(layer.record.table, field, what);
}

Term weights_of(const Lowering& layer) { return operand(layer, kWeights, "weights"); }

/// Null unless the descriptor's flag is set.
Term bias_of(const Lowering& layer, int flag) {
  if (!layer.descriptor().flag(flag)) return {};
  const Term bias = operand(layer, kBias, "bias");
  return bias.flatten(0, std::ssize(bias->shape));
}

Term multiply(const Lowering& layer, Op product, Term x, Term weights, Value* bias = nullptr) {
  require(is_real(x.type()) && is_real(weights.type()), "the operands, ", x.type(), " and ", weights.type(),
          ", must be floats or have scales");
  return layer.compute(std::move(product), {x, weights, bias});
}

/// The descriptor of every convolution but the transposed one.
template <int Rank>
struct Convolution {
  enum { kPadding, kStrides = 2 * Rank, kDilations = 3 * Rank, kHasBias = 4 * Rank, kLayout };

  explicit Convolution(Lowering& layer)
      : layer(layer),
        layout(layer.descriptor(), kLayout, Rank == 2 ? Layout::kNchw : Layout::kNdhwc),
        x(layout.image(layer.input(), Rank)) {}

  /// `weights` are [out, kernel..., in / groups].
  void finish(Term weights, int64_t groups = 1) const {
    Window window = window_at(layer.descriptor(), kPadding, kStrides, Rank);
    window.dilations = spatial_numbers(layer.descriptor(), kDilations, Rank, 1);
    layer.set_output(layout.leave(multiply(layer, Conv{window, groups}, x, weights, bias_of(layer, kHasBias))));
  }

  Lowering& layer;
  Layout layout;
  Term x;
};

void lower_convolution_2d(Lowering& layer) {
  const Convolution<2> convolution(layer);
  convolution.finish(convolution.layout.image(weights_of(layer)));
}

/// The weights are [depth, height, width, in, out] in either layout.
void lower_convolution_3d(Lowering& layer) {
  Convolution<3>(layer).finish(weights_of(layer).transpose({4, 0, 1, 2, 3}));
}

/// From [multiplier, in, height, width], whose scales are in the order of the output's channels and so fit no axis.
Term old_depthwise_weights(const Lowering& layer) {
  const Tensor stored = read_constant(layer.record.table.table(kWeights), layer.import.network.file);
  const Shape& shape = stored.shape();
  require(shape.size() == 4, "the weights have shape ", shape, ", but need 4 axes");
  const Shape wanted{shape[0] * shape[1], shape[2], shape[3], 1};
  ElementType type = stored.type();
  if (!is_uniform(type)) type = {type.data_type(), {type.quantization()->scales, type.quantization()->zero_points, 0}};
  check_quantization(type, wanted);
  const Tensor weights = stored.reinterpret(type.data_type()).permute(Ints{1, 0, 2, 3}).reshape(wanted);
  return {layer.import.graph, layer.import.graph.constant(weights.reinterpret(type))};
}

void lower_depthwise(Lowering& layer) {
  const Convolution<2> convolution(layer);
  const bool is_old = layer.import.network.has_old_depthwise_weights && layer.input_count() == 1;
  convolution.finish(is_old ? old_depthwise_weights(layer) : weights_of(layer).transpose({3, 1, 2, 0}),
                     convolution.x.dim(-1).number());
}

void lower_transposed_convolution(Lowering& layer) {
  enum { kPadding, kStrides = 4, kHasBias = 6, kLayout };
  const Layout layout(layer.descriptor(), kLayout, Layout::kNchw);
  const Term x = layout.image(layer.input());
  const Term weights = layout.image(weights_of(layer)).transpose({3, 1, 2, 0});
  ConvTranspose conv{window_at(layer.descriptor(), kPadding, kStrides, 2)};
  // The descriptor's explicit shape is not serialised, but the output's shows it.
  const std::optional<Shape> shape = layer.fixed_shape();
  for (int axis = 0; shape && shape->size() == 4 && axis < 2; ++axis) {
    const int64_t reach =
        checked_mul(x.dim(axis + 1).number() - 1, conv.window.stride(axis)) + weights.dim(axis + 1).number();
    const int64_t after = reach - conv.window.pad_begin(axis) - (*shape)[axis + (layout.has_channels_last() ? 1 : 2)];
    conv.window.pads_end[axis] = std::max<int64_t>(after, 0);
    conv.output_padding.push_back(std::max<int64_t>(-after, 0));
  }
  layer.set_output(layout.leave(multiply(layer, conv, x, weights, bias_of(layer, kHasBias))));
}

/// Each row is all that follows the input's first axis; newer parsers also leave it to the weights to say how long.
void lower_fully_connected(Lowering& layer) {
  enum { kHasBias, kIsTransposed };
  Term weights = weights_of(layer);
  require(weights.rank() == 2, "the weights have shape ", weights->shape, ", but need 2 axes");
  if (layer.descriptor().flag(kIsTransposed)) weights = weights.transpose({1, 0});
  Term x = layer.input();
  if (x.rank() != 2 || x.dim(1) != weights.dim(0)) x = x.reshape({-1, weights.dim(0).number()});
  const Term y = multiply(layer, MatMul{}, x, weights, bias_of(layer, kHasBias));
  const std::optional<Shape> shape = layer.fixed_shape();
  layer.set_output(shape && shape->size() > 2 ? y.reshape(Ints(shape->begin(), shape->end())) : y);
}

/// What Arm NN calls the adjoint: the transposed matrix of cofactors, here by Faddeev and LeVerrier's recurrence.
Term adjugate(Term x) {
  constexpr int64_t kLargest = 16;
  const int64_t size = x.dim(-1).number();
  require(x.dim(-2).number() == size && size <= kLargest, "an adjoint needs square matrices of at most ", kLargest,
          " rows, not shape ", x->shape);
  const Term a = x.cast(DataType::Float64);
  const Term positions = x.ints({size}).range();
  const Term identity = positions.binary(BinaryKind::Equal, positions.unsqueeze({1})).cast(DataType::Float64);
  Term result = identity.expand(a.sizes());
  for (int64_t k = 1; k < size; ++k) {
    const Term product = a.matmul(result);
    result = identity * (product * identity).reduce(ReduceKind::Sum, {-2, -1}) / static_cast<double>(k) - product;
  }
  return result.cast(is_quantized(x.type()) ? DataType::Float32 : x.type());
}

/// With their channels last, the matrices are the two axes before those.
void lower_batch_matmul(Lowering& layer) {
  enum { kIsTransposed, kIsAdjoint = 2, kLayout = 4 };
  const FlatTable descriptor = layer.descriptor();
  const auto has_channels_last = [&](int index) {
    return Layout(descriptor, kLayout + index, Layout::kNchw).has_channels_last();
  };
  require(has_channels_last(0) == has_channels_last(1), "the operands have different layouts");
  const auto matrices = [&](int index) {
    const Term x = has_channels_last(index) ? layer.input(index).move_axis(-1, -3) : layer.input(index);
    if (descriptor.flag(kIsTransposed + index)) return x.move_axis(-1, -2);
    return descriptor.flag(kIsAdjoint + index) ? adjugate(x) : x;
  };
  const Term a = matrices(0);
  const Term y = multiply(layer, MatMul{}, a, matrices(1));
  layer.set_output(has_channels_last(0) ? y.move_axis(-3, -1) : y);
}

constexpr LayerRule kRules[] = {
    {"Convolution2d", lower_convolution_2d},     {"Convolution3d", lower_convolution_3d},
    {"DepthwiseConvolution2d", lower_depthwise}, {"TransposeConvolution2d", lower_transposed_convolution},
    {"FullyConnected", lower_fully_connected},   {"BatchMatMul", lower_batch_matmul},
};

}  // namespace

LayerRules product_rules() { return kRules; }

}  // namespace ferrule::armnn
