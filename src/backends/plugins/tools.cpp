// Plug-ins link their own copy of this file, so it uses only descriptors and tensors, and no state.

#include "backends/arena_layout.h"
#include "ferrule/backend_tools.h"
#include "ferrule/ops/movement.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "ops/resize.h"
#include "ops/window.h"
#include "tensor/elements.h"

namespace ferrule::backend {
namespace {

Tensor constant_input(const Node& node, size_t index) {
  return node.input(index) ? node.input(index)->constant : Tensor();
}

WindowAxis window_axis(const Node& node, size_t axis) {
  const int64_t input = node.input(kInput)->shape[axis + 1];
  if (const auto* pool = node.as<Pool>()) return pool->window.along(axis, input, pool->kernel[axis]);
  const int64_t kernel = node.input(kWeights)->shape[axis + 1];
  if (const auto* conv = node.as<Conv>()) return conv->window.along(axis, input, kernel);
  return node.as<ConvTranspose>()->along(axis, input, kernel, node.output().shape[axis + 1]);
}

Taps resize_taps(const Node& node, const Resize& resize, size_t index) {
  const auto [width, positions, weights, outside] =
      resize.taps(index, node.input(0)->shape, node.output().shape, constant_input(node, 1), constant_input(node, 2));
  Taps taps{static_cast<size_t>(resize.axes[index]), width, positions, weights};
  for (size_t k = 0; k < positions.size(); ++k) {
    if (outside[k / width]) taps.positions[k] = -1;
  }
  return taps;
}

Taps pad_taps(const Node& node, const Pad& pad, size_t index) {
  const Ints widths = integers(constant_input(node, 1));
  Taps taps{static_cast<size_t>(pad.axes[index])};
  const int64_t size = node.input(0)->shape[taps.axis];
  for (int64_t k = 0; k < node.output().shape[taps.axis]; ++k) {
    taps.positions.push_back(pad.source(k, size, widths[index], widths[pad.axes.size() + index]));
    taps.weights.push_back(1);
  }
  return taps;
}

}  // namespace

bool Node::is_view() const { return ferrule::is_view(op_); }

Tensor Node::view(const Tensor& x) const {
  std::vector<Tensor> operands{x};
  for (size_t k = 1; k < inputs.size(); ++k) operands.push_back(constant_input(*this, k));
  return view_of(op_, operands, output().shape);
}

void Node::evaluate(std::span<const Tensor> given, std::span<const Tensor> results) const {
  ferrule::evaluate(op_, {given, results});
}

std::vector<Slide> slides(const Node& node) {
  std::vector<Slide> all;
  for (size_t axis = 0; axis + 2 < node.output().shape.size(); ++axis) {
    const WindowAxis way = window_axis(node, axis);
    all.push_back({node.input(kInput)->shape[axis + 1], node.output().shape[axis + 1], way.kernel, way.stride,
                   way.dilation, way.pad_begin, way.pad_end});
  }
  return all;
}

std::vector<Taps> taps(const Node& node) {
  std::vector<Taps> all;
  if (const auto* resize = node.as<Resize>()) {
    for (size_t k = 0; k < resize->axes.size(); ++k) all.push_back(resize_taps(node, *resize, k));
  } else if (const auto* pad = node.as<Pad>()) {
    for (size_t k = 0; k < pad->axes.size(); ++k) all.push_back(pad_taps(node, *pad, k));
  }
  return all;
}

Arithmetic arithmetic(const Node& node) {
  const Value& weights = *node.input(kWeights);
  const size_t channel_axis = node.as<Conv>() ? 0 : weights.shape.size() - 1;
  switch (arithmetic_of(node.input(kInput)->type, weights.type, channel_axis, node.output().type)) {
    case ferrule::Arithmetic::Integer: return Arithmetic::Integer;
    case ferrule::Arithmetic::Requantized: return Arithmetic::Requantized;
    case ferrule::Arithmetic::Real: break;
  }
  return Arithmetic::Real;
}

Requantization requantization(const Node& node) {
  const auto [bias, multipliers] =
      ferrule::Requantization(node.input(kInput)->type, node.input(kWeights)->type, constant_input(node, kBias),
                              node.output().type, node.output().shape.back());
  return {bias, multipliers};
}

Arena lay_out(std::span<const Lifetime> blocks) {
  std::vector<ArenaBlock> placed;
  for (const Lifetime& block : blocks) placed.push_back({block.bytes, block.first_step, block.last_step});
  std::vector<ArenaBlock*> pointers;
  for (ArenaBlock& block : placed) pointers.push_back(&block);
  Arena arena{lay_out_arena(pointers)};
  for (const ArenaBlock& block : placed) arena.offsets.push_back(block.offset);
  return arena;
}

}  // namespace ferrule::backend
