#include "ops/convolution.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "formats/tflite/lowering/product.h"
#include "formats/tflite/lowering/window.h"
#include "graph/evaluate.h"

namespace ferrule::tflite {
namespace {

/// `weights` are [out, kernel..., in / groups].
void finish_conv(Lowering& op, const Conv& conv, Value* weights, Activation activation, bool asymmetric) {
  Value* y = add_product(op.graph, conv, op.input(0), weights, 0, bias_input(op, 2), op.output_type(),
                         HybridInput{hybrid_scheme(asymmetric), 1});
  op.set_output(activate(op.graph, y, activation));
}

/// The channels of input 0. If a run decides them, the file's are the ones that the weights suit.
int64_t input_channels(const Lowering& op) {
  const Dim channels = op.input(0)->shape.back();
  const Shape& declared = op.input_record(0).signature;
  return !channels.known() && !declared.empty() && declared.back() > 0 ? declared.back() : channels.number();
}

bool has_unequal_scales(const ElementType& type) {
  return !is_uniform(type) &&
         std::ranges::min(type.quantization()->scales) != std::ranges::max(type.quantization()->scales);
}

void lower_conv_2d(Lowering& op) {
  enum { kPadding, kStrideW, kStrideH, kActivation, kDilationW, kDilationH };
  const FlatTable options = op.options(Options::Conv2D);
  const Window window = window_of(has_same_padding(options), height_and_width(options, kStrideW),
                                  height_and_width(options, kDilationW, 1));
  image_input(op, 0);
  Value* weights = image_input(op, 1);
  const int64_t groups = std::max<int64_t>(1, input_channels(op) / std::max<int64_t>(1, weights->shape[3].number()));
  finish_conv(op, {window, groups}, weights, activation_at(options, kActivation),
              groups > 1 || has_unequal_scales(weights->type));
}

void lower_depthwise_conv_2d(Lowering& op) {
  enum { kPadding, kStrideW, kStrideH, kDepthMultiplier, kActivation, kDilationW, kDilationH };
  const FlatTable options = op.options(Options::DepthwiseConv2D);
  const Window window = window_of(has_same_padding(options), height_and_width(options, kStrideW),
                                  height_and_width(options, kDilationW, 1));
  image_input(op, 0);
  Value* weights = transpose(op.graph, image_input(op, 1), {3, 1, 2, 0});
  finish_conv(op, {window, input_channels(op)}, weights, activation_at(options, kActivation), true);
}

struct Conv3dOptions {
  Window window;
  Activation activation;
};

Conv3dOptions conv_3d_options(const Lowering& op) {
  enum { kPadding, kStrideD, kStrideW, kStrideH, kActivation, kDilationD, kDilationW, kDilationH };
  const FlatTable options = op.options(Options::Conv3D);
  return {window_of(has_same_padding(options),
                    {options.integer(kStrideD), options.integer(kStrideH), options.integer(kStrideW)},
                    {options.integer(kDilationD, 1), options.integer(kDilationH, 1), options.integer(kDilationW, 1)}),
          activation_at(options, kActivation)};
}

/// Both 3-D operators keep last the axis that ours keep first.
Value* weights_3d(const Lowering& op) { return transpose(op.graph, image_input(op, 1, 3), {4, 0, 1, 2, 3}); }

void lower_conv_3d(Lowering& op) {
  const auto [window, activation] = conv_3d_options(op);
  finish_conv(op, {window}, weights_3d(op), activation, true);
}

/// TFLite pads as the forward convolution of the output would, and whatever is left over goes at the end.
ConvTranspose transposed_for_output(const Window& window, const Dims& x, const Dims& weights, const Ints& sizes) {
  ConvTranspose conv{.window = {.strides = window.strides, .dilations = window.dilations}};
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    const int64_t size = sizes[axis];
    require(size > 0 && size <= INT32_MAX, "the output's sizes ", sizes, " are invalid");
    const int64_t extent = checked_mul(weights[axis + 1].number() - 1, window.dilation(axis)) + 1;
    const int64_t reach = (ceil_div(size, window.stride(axis)) - 1) * window.stride(axis) + extent;
    const int64_t before = window.padding == Padding::Explicit ? 0 : std::max<int64_t>(reach - size, 0) / 2;
    const int64_t after = checked_mul(x[axis + 1].number() - 1, window.stride(axis)) + extent - before - size;
    conv.window.pads_begin.push_back(before);
    conv.window.pads_end.push_back(std::max<int64_t>(after, 0));
    conv.output_padding.push_back(std::max<int64_t>(-after, 0));
  }
  return conv;
}

/// Inputs: the output's shape, the weights, x, and an optional bias.
void finish_transposed(Lowering& op, const Window& window, Value* weights, Activation activation) {
  Value* x = image_input(op, 2, window.strides.size());
  const Term shape = op.sizes_input(0);
  require(!conflict(shape.dim(0), std::ssize(x->shape)), "the output's shape does not have ", x->rank(), " axes");
  const Term sizes = shape.slice(0, 1, -1);
  require(is_real(x->type) && is_real(weights->type) && is_real(op.output_type()),
          "the operands and the output must be floats or have scales");
  Values inputs{x, weights, bias_input(op, 3)};
  ConvTranspose conv{window};
  if (const Tensor fixed = fold(sizes); fixed && all_known(Dims(x->shape.begin() + 1, x->shape.end() - 1))) {
    conv = transposed_for_output(window, x->shape, weights->shape, integers(fixed));
  } else {
    // This gives the same padding, wherever the output's forward convolution has the sizes of x.
    conv.window.padding = Padding::SameUpper;
    inputs.resize(ConvTranspose::kOutputSizes);
    inputs.push_back(sizes);
  }
  Value* y = op.compute(conv, inputs);
  op.set_output(activate(op.graph, y, activation));
}

Value* transposed_weights_2d(const Lowering& op) { return transpose(op.graph, image_input(op, 1), {3, 1, 2, 0}); }

void lower_transpose_conv(Lowering& op) {
  enum { kPadding, kStrideW, kStrideH, kActivation };
  const FlatTable options = op.options(Options::TransposeConv);
  finish_transposed(op, window_of(has_same_padding(options), height_and_width(options, kStrideW)),
                    transposed_weights_2d(op), activation_at(options, kActivation));
}

void lower_conv_3d_transpose(Lowering& op) {
  const auto [window, activation] = conv_3d_options(op);
  finish_transposed(op, window, weights_3d(op), activation);
}

/// MediaPipe's transposed convolution. Inputs: x, weights, bias.
void lower_transpose_bias(Lowering& op) {
  struct TransposeOptions {
    StructPadding padding;
    int32_t stride_width, stride_height;
  };
  const auto options = struct_options<TransposeOptions>(op);
  Value* x = image_input(op, 0);
  Value* weights = transposed_weights_2d(op);
  Window window = window_of(false, {options.stride_height, options.stride_width});
  for (size_t axis = 0; axis < 2 && is_same(options.padding); ++axis) {
    // The padding is that of a forward convolution of the input, not of the output.
    const int64_t stride = window.stride(axis);
    const Dim size = x->shape[axis + 1];
    const int64_t remainder = (size - 1 - (size - 1) / stride * stride).number();
    const int64_t total = std::max<int64_t>(weights->shape[axis + 1].number() - remainder - 1, 0);
    window.pads_begin.push_back(total / 2);
    window.pads_end.push_back(total - total / 2);
  }
  op.set_output(add_product(op.graph, ConvTranspose{window}, x, weights, 3, bias_input(op, 2), op.output_type(), {}));
}

constexpr OperatorRule kRules[] = {
    {"CONV_2D", lower_conv_2d},
    {"DEPTHWISE_CONV_2D", lower_depthwise_conv_2d},
    {"CONV_3D", lower_conv_3d},
    {"TRANSPOSE_CONV", lower_transpose_conv, "with quantised weights and a float input, computes in float"},
    {"CONV_3D_TRANSPOSE", lower_conv_3d_transpose},
    {"Convolution2DTransposeBias", lower_transpose_bias, "MediaPipe"},
};

}  // namespace

OperatorRules convolution_rules() { return kRules; }

}  // namespace ferrule::tflite
