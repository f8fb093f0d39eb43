#include <cmath>

#include "backends/cpu/conv/node_shapes.h"
#include "backends/cpu/elementwise/instructions.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/planar/planar.h"
#include "ferrule/ops/movement.h"
#include "ops/convolution.h"
#include "ops/pooling.h"

// The cost of each layout, in cycles for a pixel. The constants are fitted to bench/sweep.py on a Zen 3 core, with each
// layout forced in turn.
namespace ferrule::cpu {
namespace {

/// For one element.
constexpr double kTransposeCycles = 0.6;
constexpr double kConversionCycles = 0.25;
/// For a free size.
constexpr int64_t kTypicalWidth = 60;

bool moves_channels(const Node* node, bool to_the_end) {
  const auto* transpose = node ? node->as<Transpose>() : nullptr;
  if (!transpose) return false;
  Ints order = to_the_end ? inverse_permutation(transpose->order) : transpose->order;
  if (order[1] != std::ssize(order) - 1) return false;
  order.erase(order.begin() + 1);
  return std::ranges::is_sorted(order);
}

bool arrives_in_planes(const Value* value, const Draft& draft) {
  return draft.fusion.in_planes.contains(value) || moves_channels(value->producer, true);
}

/// Elementwise nodes follow their input's layout, so this looks through a few.
bool leaves_in_planes(const Value* value, int depth = 4) {
  return std::ranges::all_of(value->uses, [&](Use use) {
    if (!use.node || !is_chainable(*use.node)) return moves_channels(use.node, false);
    return depth > 0 && use.node->output()->shape == value->shape && leaves_in_planes(use.node->output(), depth - 1);
  });
}

struct Costs {
  double planes;
  double channels_last;
};

/// What the costs follow from. A pixel is one of the smaller image.
struct Sizes {
  Sizes(const Node& node, int64_t vector_lanes)
      : rank(node.input(0)->rank() - 2), lanes(static_cast<double>(vector_lanes)) {
    const Window& window = *window_of(node);
    for (size_t axis = 0; axis < rank; ++axis) {
      taps *= static_cast<double>(kernel_size(node, axis));
      sides += static_cast<double>(kernel_size(node, axis));
      strides *= static_cast<double>(window.stride(axis));
      strips *= static_cast<double>(std::min(window.stride(axis), kernel_size(node, axis)));
      suits_winograd &=
          window.stride(axis) == 1 && window.dilation(axis) == 1 && (rank == 1 || kernel_size(node, axis) == 3);
    }
    const Dims& smaller = (node.as<ConvTranspose>() ? node.input(0) : node.output())->shape;
    const Dim line = taps * strides == 1 ? product(smaller, 1, rank + 1) : smaller[rank];
    width = static_cast<double>(line.known() ? std::max<int64_t>(line.number(), 1)
                                : rank == 1  ? 4 * kTypicalWidth
                                             : kTypicalWidth);
    inputs = static_cast<double>(node.input(0)->shape.back().number());
    outputs = static_cast<double>(node.output()->shape.back().number());
  }

  double vectors(double elements) const { return std::ceil(elements / lanes); }
  /// The vectors that one pixel of a plane takes, with its share of the line's last.
  double planar_vectors() const { return vectors(width) / width; }

  size_t rank;
  double lanes;
  double taps = 1;
  double sides = 0;
  double strides = 1;
  double strips = 1;
  bool suits_winograd = true;
  double width;
  double inputs;
  double outputs;
};

Costs pool_costs(const Sizes& s, bool is_average) {
  const double steps = (s.sides + 2) * std::sqrt(s.strides) * 0.9;
  // Each line has a cost of its own.
  return {s.inputs * (steps * s.planar_vectors() + (s.rank == 3 ? 400 : 130) * std::sqrt(s.strides) / s.width +
                      (is_average ? 0.5 : 0)),
          steps * (s.strides == 1 ? s.inputs / s.lanes : s.vectors(s.inputs))};
}

/// Multiply-adds of vectors in a cycle. With one output, each has a load of its own, and most of those are unaligned.
double planar_rate(double outputs) { return outputs < 2 ? 1 : outputs < 3 ? 1.5 : 1.85; }

Costs convolution_costs(const Sizes& s, double groups, bool is_transposed) {
  const double depth = s.inputs / groups * s.taps;
  const double own = s.outputs / groups;
  const double phases = is_transposed ? s.strides : 1;
  const double band = s.inputs * (is_transposed ? 1 : s.strips) *
                      ((s.strides > 1 && !is_transposed ? 3 : 1.5) * s.planar_vectors() + 4 / s.width);
  const double interleaving = phases == 1 ? 0 : s.outputs * phases * (0.4 + 15 / s.width);
  const double planes =
      s.outputs * (depth / planar_rate(own * phases) + 2 * phases) * s.planar_vectors() + band + interleaving;

  if (groups == s.inputs && groups == s.outputs && groups > 1) {
    // Fewer channels than the shortest vector has are loaded piece by piece.
    return {planes, s.vectors(groups) * (0.7 * s.taps + 2 * phases) * (groups < 4 ? 8 : 1)};
  }
  const bool has_winograd = s.suits_winograd && s.taps > 2 && groups == 1 && std::min(s.inputs, s.outputs) >= 16;
  const double saving = !has_winograd ? 1 : s.taps < 9 ? 0.8 : 0.5;
  const double ragged = std::fmod(own, s.lanes) == 0 ? 0 : 5;
  return {planes, groups * (std::max(s.vectors(own), 1.3) * (depth * saving + 4 * phases) / 1.9 + ragged * phases)};
}

}  // namespace

bool prefers_planes(const Node& node, const Draft& draft) {
  const Value* x = node.input(0);
  const bool is_pool = node.as<Pool>() != nullptr;
  if (!x->shape.back().known() || !node.output()->shape.back().known()) return false;
  if (!is_coded(x->type) || (is_pool && (x->type != node.output()->type || x->shape.back() == 1))) return false;

  const Sizes s(node, draft.kernels.lanes);
  const auto* transposed = node.as<ConvTranspose>();
  const auto groups = static_cast<double>(is_pool ? 1 : transposed ? transposed->groups : node.as<Conv>()->groups);
  auto [planes, channels_last] =
      is_pool ? pool_costs(s, node.as<Pool>()->kind == PoolKind::Average) : convolution_costs(s, groups, transposed);
  if (!is_pool && x->type != DataType::Float32) {
    // Integer kernels are faster than floats wherever their vectors are mostly filled, and need no conversions.
    const bool is_depthwise = groups == s.inputs && groups == s.outputs;
    const bool idles = is_depthwise ? groups < 8 : (groups > 1 || transposed) && 2 * s.outputs <= groups * s.lanes;
    if (!idles) return false;
    planes +=
        kConversionCycles * (s.inputs * (transposed ? 1 : s.strides) + 3 * s.outputs * (transposed ? s.strides : 1));
    // Part of a vector of bytes is loaded and stored piece by piece.
    channels_last *= 1.5;
  }
  const bool arrives = arrives_in_planes(x, draft);
  const bool leaves = leaves_in_planes(node.output());
  const auto transposing = [&](double channels, bool is_larger) {
    return channels == 1 ? 0 : kTransposeCycles * channels * (is_larger ? s.strides : 1);
  };
  (arrives ? channels_last : planes) += transposing(s.inputs, !transposed);
  (leaves ? channels_last : planes) += transposing(s.outputs, transposed);
  // Channels-last layers fuse more with their neighbours, so they keep a near tie.
  return planes < (leaves && (arrives || s.inputs == 1) ? 1 : 0.8) * channels_last &&
         (is_pool || planar_refusal(node).empty());
}

}  // namespace ferrule::cpu
