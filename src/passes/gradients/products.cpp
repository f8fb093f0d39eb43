// Convolutions, matrix products and attention, whose gradients are products again, and pools.

#include <algorithm>

#include "ops/convolution.h"
#include "ops/definitions.h"
#include "ops/product.h"
#include "ops/window_gradients.h"
#include "passes/gradients/backward.h"

namespace ferrule::gradients {
namespace {

void give_bias(Backward& back) {
  back.give_broadcast(kBias, [&] { return back.dy; });
}

void matmul(Backward& back) {
  const Term a = back.input(kInput);
  const Term b = back.input(kWeights);
  const auto summed_over_batches = [&](Term gradient, Term operand) {
    const auto batch = [](Term matrices) { return Dims(matrices->shape.begin(), matrices->shape.end() - 2); };
    return sum_to(gradient, batch(operand), batch(back.y));
  };
  back.give(kInput, [&] { return summed_over_batches(back.dy.matmul(b.move_axis(-1, -2)), a); });
  back.give(kWeights, [&] {
    if (b.rank() > 2) return summed_over_batches(a.move_axis(-1, -2).matmul(back.dy), b);
    // One product over all the rows sums over the batch too.
    const int64_t last = a.axis(-1);
    return a.flatten(0, last).transpose({1, 0}).matmul(back.dy.flatten(0, last));
  });
  give_bias(back);
}

Ints kernel_of(Term weights) {
  const Shape shape = to_shape(weights->shape);
  return {shape.begin() + 1, shape.end() - 1};
}

Ints spatial_axes(Term x) { return iota(1, x.axis(-1)); }

/// Cuts the ends off the spatial axes, to leave those of `like`.
Term cropped(Term x, Term like) {
  const Ints axes = spatial_axes(x);
  if (std::ranges::all_of(axes, [&](int64_t axis) { return x.dim(axis) == like.dim(axis); })) return x;
  return x.then(Slice{axes}, {x.ints(Ints(axes.size())), like.sizes(1, x.axis(-1))});
}

/// With strides of 1, the gradient is a convolution by the flipped weights, which has more fast kernels than the
/// transposed one. Absent if that would take negative padding.
Term convolve_flipped(const Conv& op, Term weights, Term dy) {
  const Ints kernel = kernel_of(weights);
  Window window{.dilations = op.window.dilations};
  for (size_t a = 0; a < kernel.size(); ++a) {
    if (op.window.stride(a) != 1 || op.window.ceil) return {};
    // With such strides, the padding is the same for every size that the window fits.
    const WindowAxis way = op.window.along(a, kernel[a] * op.window.dilation(a), kernel[a]);
    if (std::max(way.pad_begin, way.pad_end) >= way.extent()) return {};
    window.pads_begin.push_back(way.extent() - 1 - way.pad_begin);
    window.pads_end.push_back(way.extent() - 1 - way.pad_end);
  }
  for (const int64_t axis : spatial_axes(weights)) {
    if (weights.dim(axis) != 1) weights = weights.slice(axis, -1, -INT32_MAX, -1);
  }
  // From [groups * out, kernel..., in] to [groups * in, kernel..., out].
  const Term swapped = op.groups == 1
                           ? weights.move_axis(0, -1).move_axis(-2, 0)
                           : weights.unflatten(0, {op.groups, -1}).move_axis(1, -1).move_axis(-2, 1).flatten(0, 2);
  return dy.then(Conv{window, op.groups}, {swapped});
}

Term convolve_transposed(const Conv& op, Term x, Term weights, Term dy) {
  const Ints kernel = kernel_of(weights);
  ConvTranspose back{op.window, op.groups};
  back.window.ceil = false;
  if (op.window.padding != Padding::Explicit) {
    Values operands(ConvTranspose::kOutputSizes);
    operands.front() = weights;
    operands.back() = x.sizes(1, x.axis(-1));
    return dy.then(back, operands);
  }
  // Up to a stride of the input, less one, lies past the last window.
  back.window.pads_end.clear();
  for (size_t a = 0; a < kernel.size(); ++a) {
    int64_t unread = op.window.stride(a) - 1 - op.window.pad_end(a);
    if (const Dim size = x->shape[a + 1]; size.known() || op.window.ceil) {
      const WindowAxis way = op.window.along(a, size.number(), kernel[a]);
      unread = way.input - 1 - way.position(way.output - 1, way.kernel - 1);
    }
    back.output_padding.push_back(std::max<int64_t>(unread, 0));
    back.window.pads_end.push_back(std::max<int64_t>(-unread, 0));
  }
  return cropped(dy.then(back, {weights}), x);
}

void conv(Backward& back) {
  const Conv& op = back.op<Conv>();
  const Term x = back.input(kInput);
  const Term weights = back.input(kWeights);
  back.give(kInput, [&] {
    const Term direct = convolve_flipped(op, weights, back.dy);
    return direct ? direct : convolve_transposed(op, x, weights, back.dy);
  });
  back.give(kWeights, [&] { return x.then(WeightGradient{kernel_of(weights), op.window, op.groups}, {back.dy}); });
  give_bias(back);
}

void conv_transpose(Backward& back) {
  const ConvTranspose& op = back.op<ConvTranspose>();
  const Term x = back.input(kInput);
  const Term weights = back.input(kWeights);
  const Ints kernel = kernel_of(weights);
  Window window{op.window.strides, op.window.dilations};
  for (const WindowAxis& way : transposed_axes(back.node)) {
    window.pads_begin.push_back(way.pad_begin);
    window.pads_end.push_back(std::max<int64_t>(way.pad_end, 0));
  }
  back.give(kInput, [&] { return cropped(back.dy.then(Conv{window, op.groups}, {weights}), x); });
  back.give(kWeights, [&] { return back.dy.then(WeightGradient{kernel, window, op.groups}, {x}); });
  give_bias(back);
}

void pool(Backward& back) {
  back.give(0, [&] { return back.input(0).then(PoolGradient{back.op<Pool>()}, {back.y, back.dy}); });
}

/// The scores are computed again, so the forward pass keeps its fused kernel.
void attention(Backward& back) {
  back.differentiate([&](auto in) {
    AttentionSteps steps{back.op<Attention>()};
    // The result is the same, but no NaN arises on the way to spoil the gradient.
    steps.op.zero_masked_rows |= steps.op.zero_nan_weights;
    std::copy_n(in.begin(), std::min(in.size(), steps.inputs.size()), steps.inputs.begin());
    return steps.result();
  });
}

void update_cache(Backward& back) {
  back.differentiate(
      [&](auto in) { return spell_out(UpdateCache{}, in[0], in[1], in[2], in.size() > 3 ? in[3] : Term()); });
}

void rotary(Backward& back) {
  back.differentiate([&](auto in) { return spell_out(back.op<Rotary>(), in[0], in[1], in[2]); });
}

constexpr Rule kRules[] = {
    {"MatMul", matmul},       {"Conv", conv},     {"ConvTranspose", conv_transpose}, {"Pool", pool},
    {"Attention", attention}, {"Rotary", rotary}, {"UpdateCache", update_cache},
};

}  // namespace

Rules product_rules() { return kRules; }

}  // namespace ferrule::gradients
