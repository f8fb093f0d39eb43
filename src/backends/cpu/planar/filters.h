#pragma once

#include <array>

#include "backends/cpu/draft.h"

namespace ferrule::cpu {

/// Every planar convolution has the axes z, y and x, of which the first may have size 1.
template <class T>
using ByAxis = std::array<T, 3>;

/// A window along one axis. It moves in steps, each of which is `in_stride` inputs on and makes `out_stride` outputs:
/// its *phases*. A convolution has one phase, and a transposed one moves by one input.
struct PlanarAxis {
  /// The phases that read the same inputs.
  struct Kind {
    /// Of those inputs, from the step's own.
    Ints positions;
    Ints phases;
    /// For each phase, the weights' index for each position.
    std::vector<Ints> taps;
  };

  PlanarAxis() : PlanarAxis(1, 1, 1, false) {}
  PlanarAxis(int64_t kernel, int64_t stride, int64_t dilation, bool is_transposed);

  int64_t kernel;
  int64_t in_stride;
  int64_t out_stride;
  std::vector<Kind> kinds;
};

/// One call of the kernel, for one kind of phase along each axis.
struct PlanarPass {
  /// Each input channel is read at these.
  std::vector<ByAxis<int64_t>> positions;
  /// Each makes all the group's channels. They count through the phases of z, y and x.
  Ints phases;
  /// In the weights of one group.
  int64_t first_weight;
};

/// The weights of a Conv or a ConvTranspose, as PlanarConvolution takes them.
struct PlanarFilters {
  PlanarFilters(const Node& node, Draft& draft);

  const float* of_group(int64_t group) const {
    return reinterpret_cast<const float*>(packed.memory.get()) + group * group_size;
  }

  ByAxis<PlanarAxis> axes;
  int64_t groups;
  /// In each group.
  int64_t inputs;
  int64_t outputs;
  std::vector<PlanarPass> passes;
  int64_t group_size = 0;
  WeightBlock packed;
  /// For quantised operands, whose sums are taken in floats: see exact_floats.h. Each has an element for each channel.
  Tensor high_biases;
  Tensor multipliers;
};

}  // namespace ferrule::cpu
