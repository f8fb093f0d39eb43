#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/support.h"
#include "backends/cpu/copy.h"
#include "backends/cpu/filters.h"
#include "backends/cpu/inner_op.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/planar/planar.h"
#include "backends/cpu/sequence.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/window.h"

// Windows over three axes, one output slice at a time. The input slices that it sees are merged into one image, on
// which a layer of two axes runs: a convolution lays them side by side as channels, and a pool folds them.
namespace ferrule::cpu {
namespace {

Ints rest_of(const Ints& list) { return list.empty() ? list : Ints(list.begin() + 1, list.end()); }

Window without_depth(Window window) {
  for (Ints* list : {&window.strides, &window.dilations, &window.pads_begin, &window.pads_end}) *list = rest_of(*list);
  return window;
}

/// Makes the image for one output slice from a whole volume.
using Merge = std::function<void(std::byte* volume, int64_t slice, std::byte* image)>;

Step plan_slices(const InnerOp& layer, const Tensor& image, Merge merge, const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  const Shape& shape = planning.outputs[0].shape();
  const Tensor result = unbound_tensor(planning.outputs[0].type(), {1, shape[2], shape[3], shape[4]});
  const int64_t slices = shape[0] * shape[1];
  // Threads share out the slices if there are enough of them, and else each slice.
  const bool by_slice = slices >= int64_t{2} * planning.threads;
  const Step step = layer.plan(image, result, by_slice ? 1 : planning.threads);
  const double flops = step.flops * static_cast<double>(slices);
  const double cycles = flops / 32 + static_cast<double>(image.size() * slices) / 4;
  const int threads = by_slice ? useful_threads(planning.threads, cycles) : 1;
  Regions scratch;
  scratch.add(static_cast<int64_t>(image.byte_size()));
  const int64_t spare = scratch.add(static_cast<int64_t>(step.scratch_bytes));

  auto run = [=, volume_bytes = x.byte_size() / x.shape()[0], slice_bytes = result.byte_size()](const Call& call) {
    parallel_for(threads, slices, [&](int64_t slice, int thread) {
      void* merged = call.scratch + thread * scratch.size();
      void* out = call.output() + slice * slice_bytes;
      merge(bytes_of(call.inputs[0]) + slice / shape[1] * volume_bytes, slice % shape[1], bytes_of(merged));
      step.run({&merged, &out, bytes_of(merged) + spare, call.cancellation});
    });
  };
  return {std::move(run), static_cast<size_t>(checked_mul(scratch.size(), threads)), flops};
}

/// In the image, each group's channels come once for each tap along the depth.
Merge stack_slices(const Kernels& kernels, const Tensor& x, const WindowAxis& depth, int64_t groups) {
  const Shape shape{x.shape()[2] * x.shape()[3], groups, x.shape()[4] / groups};
  const Tensor slice = unbound_tensor(x.type(), shape);
  const Tensor place = slice.as_strided(shape, {x.shape()[4] * depth.kernel, shape[2] * depth.kernel, 1}, 0);
  const Tensor zeros = filled(x.type(), {shape[2]}, 0).clone().broadcast(shape);
  return [=, copy = plan_copy(kernels, slice, place, 1), pad = plan_copy(kernels, zeros, place, 1),
          slice_bytes = slice.byte_size(),
          tap_bytes = shape[2] * size_of(x.type())](std::byte* volume, int64_t out, std::byte* image) {
    for (int64_t tap = 0; tap < depth.kernel; ++tap) {
      const int64_t position = depth.position(out, tap);
      const bool is_inside = position >= 0 && position < depth.input;
      void* from = is_inside ? volume + position * slice_bytes : zeros.data();
      void* to = image + tap * tap_bytes;
      (is_inside ? copy : pad).run({&from, &to, nullptr});
    }
  };
}

void compile_convolution(const Node& node, Draft& draft) {
  const Conv& op = *node.as<Conv>();
  const Value* x = node.input(kInput);
  const Tensor& weights = node.input(kWeights)->data;
  const Shape& filter = weights.shape();
  const int64_t taps = filter[1];
  const int64_t channels = op.groups * taps * filter[4];
  std::vector constants{
      weights.permute(Ints{0, 2, 3, 1, 4}).reshape({filter[0], filter[2], filter[3], taps * filter[4]})};
  if (node.input(kBias)) constants.push_back(node.input(kBias)->data);
  const auto layer = std::make_shared<const InnerOp>(Conv{without_depth(op.window), op.groups},
                                                     TensorInfo{x->type, {1, x->shape[2], x->shape[3], channels}},
                                                     constants, node.output()->type, compile_layers, draft);
  draft.packed.push_back(weights);
  draft.compiled.denormals = Denormals::Flush;
  draft.read(x);
  draft.write(node.output());
  draft.compiled.plan = [=, &op, &kernels = draft.kernels](const Planning& planning) {
    const Tensor& volume = planning.inputs[0];
    const Shape& shape = volume.shape();
    return plan_slices(*layer, unbound_tensor(volume.type(), {1, shape[2], shape[3], channels}),
                       stack_slices(kernels, volume, op.window.along(0, shape[1], taps), op.groups), planning);
  };
}

Merge fold_slices(const Kernels& kernels, const Pool& op, const WindowAxis& depth, int64_t size) {
  return [=, &kernels, &op](std::byte* volume, int64_t out, std::byte* image) {
    const bool averages = op.kind == PoolKind::Average;
    const auto [first, count] = depth.taps_within(out, 0, depth.input);
    if (count == 0) return std::fill(floats_at(image), floats_at(image) + size, averages ? 0 : -kInfinity);
    const int64_t counted =
        op.count_padding ? depth.taps_within(out, -depth.pad_begin, depth.input + depth.pad_end).count : count;
    kernels.row.fold_columns(
        averages ? Fold::Sum : Fold::Max,
        {volume + depth.position(out, first) * size * 4, count > 1 ? depth.dilation * size * 4 : 0}, {}, count, size,
        averages ? static_cast<float>(counted) : 1, floats_at(image));
  };
}

void compile_pool(const Node& node, Draft& draft) {
  const Pool& op = *node.as<Pool>();
  const Dims& x = node.input(0)->shape;
  const auto layer =
      std::make_shared<const InnerOp>(Pool{op.kind, rest_of(op.kernel), without_depth(op.window), op.count_padding},
                                      TensorInfo{DataType::Float32, {1, x[2], x[3], x[4]}}, std::vector<Tensor>{},
                                      DataType::Float32, compile_layers, draft);
  draft.read(node.input(0));
  draft.write(node.output());
  draft.compiled.plan = [layer, &op, &kernels = draft.kernels](const Planning& planning) {
    const Shape& shape = planning.inputs[0].shape();
    const Tensor image = unbound_tensor(DataType::Float32, {1, shape[2], shape[3], shape[4]});
    return plan_slices(*layer, image,
                       fold_slices(kernels, op, op.window.along(0, shape[1], op.kernel[0]), image.size()), planning);
  };
  convert_operands_to_floats(draft);
}

std::string convolution_refusal(const Node& node) {
  if (!has_short_steps(node)) return layer_refusal(node);
  const Value* weights = node.input(kWeights);
  const Value* bias = node.input(kBias);
  const Quantization* scales = weights->type.quantization();
  const bool fits = weights->rank() == 5 && weights->data && (!bias || bias->data) && !node.input(kInputZeroPoint) &&
                    !node.input(kWeightZeroPoint) &&
                    (is_uniform(weights->type) || (scales->axis == 0 && scales->block_size == 0));
  return fits ? product_refusal(node, 0) : "it takes only three spatial axes and constant filters";
}

std::string pool_refusal(const Node& node) {
  if (!has_short_steps(node)) return layer_refusal(node);
  const Ints& kernel = node.as<Pool>()->kernel;
  const bool fits = kernel.size() == 3 && std::ranges::max(kernel) <= 1 << 16 && node.input(0)->shape.back().known();
  return fits ? refusal_unless_like_floats(node) : "it takes only three spatial axes and a fixed number of channels";
}

constexpr Operator kOperators[] = {{"Conv", convolution_refusal, compile_in_best_layout<compile_convolution>},
                                   {"Pool", pool_refusal, compile_in_best_layout<compile_pool>},
                                   {"ConvTranspose", planar_refusal, compile_planar_convolution}};

}  // namespace

Operators volume_operators() { return kOperators; }

}  // namespace ferrule::cpu
