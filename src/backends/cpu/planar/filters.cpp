#include "backends/cpu/planar/filters.h"

#include "backends/cpu/conv/node_shapes.h"
#include "backends/cpu/exact_floats.h"
#include "backends/cpu/work.h"
#include "ops/convolution.h"
#include "ops/product.h"
#include "tensor/layout.h"

namespace ferrule::cpu {

PlanarAxis::PlanarAxis(int64_t kernel, int64_t stride, int64_t dilation, bool is_transposed)
    : kernel(kernel), in_stride(is_transposed ? 1 : stride), out_stride(is_transposed ? stride : 1) {
  for (int64_t phase = 0; phase < out_stride; ++phase) {
    Ints positions;
    Ints taps;
    for (int64_t tap = 0; tap < kernel; ++tap) {
      if (tap * dilation % out_stride != phase) continue;
      positions.push_back(is_transposed ? -(tap * dilation / stride) : tap * dilation);
      taps.push_back(tap);
    }
    auto kind = std::ranges::find(kinds, positions, &Kind::positions);
    if (kind == kinds.end()) kind = kinds.insert(kind, {positions});
    kind->phases.push_back(phase);
    kind->taps.push_back(taps);
  }
}

PlanarFilters::PlanarFilters(const Node& node, Draft& draft) {
  const Tensor& stored = node.input(kWeights)->data;
  const bool is_transposed = node.as<ConvTranspose>() != nullptr;
  const Window& window = *window_of(node);
  const size_t rank = stored.rank() - 2;
  for (size_t a = 0; a < rank; ++a)
    axes[3 - rank + a] = {kernel_size(node, a), window.stride(a), window.dilation(a), is_transposed};
  groups = is_transposed ? node.as<ConvTranspose>()->groups : node.as<Conv>()->groups;
  inputs = is_transposed ? stored.shape()[0] / groups : stored.shape().back();
  outputs = is_transposed ? stored.shape().back() : stored.shape()[0] / groups;

  // For each pass and each of its phases, the weights' index for each position.
  std::vector<std::vector<Ints>> taps;
  const auto& [z, y, x] = axes;
  for_each_index({std::ssize(z.kinds), std::ssize(y.kinds), std::ssize(x.kinds)}, [&](const Shape& which) {
    const ByAxis<PlanarAxis::Kind> kind{axes[0].kinds[which[0]], axes[1].kinds[which[1]], axes[2].kinds[which[2]]};
    const Shape window_shape{std::ssize(kind[0].positions), std::ssize(kind[1].positions),
                             std::ssize(kind[2].positions)};
    PlanarPass pass{.first_weight = group_size};
    for_each_index(window_shape, [&](const Shape& i) {
      pass.positions.push_back({kind[0].positions[i[0]], kind[1].positions[i[1]], kind[2].positions[i[2]]});
    });
    taps.emplace_back();
    for_each_index(
        {std::ssize(kind[0].phases), std::ssize(kind[1].phases), std::ssize(kind[2].phases)}, [&](const Shape& p) {
          pass.phases.push_back((kind[0].phases[p[0]] * axes[1].out_stride + kind[1].phases[p[1]]) *
                                    axes[2].out_stride +
                                kind[2].phases[p[2]]);
          Ints& own = taps.back().emplace_back();
          for_each_index(window_shape, [&](const Shape& i) {
            own.push_back((kind[0].taps[p[0]][i[0]] * axes[1].kernel + kind[1].taps[p[1]][i[1]]) * axes[2].kernel +
                          kind[2].taps[p[2]][i[2]]);
          });
        });
    group_size += std::ssize(pass.phases) * outputs * (1 + inputs * std::ssize(pass.positions));
    passes.push_back(std::move(pass));
  });

  const ProductKind kind(node, channel_axis(node));
  const int64_t channels = groups * outputs;
  const Filters given(kind, by_output_channel(node, kind, stored), channels,
                      node.input(kBias) ? node.input(kBias)->data : Tensor(), {}, {});
  std::vector<float> weights(stored.size());
  std::vector<float> bias(given.real_bias.begin(), given.real_bias.end());
  if (kind.is_real()) {
    given.read({0, channels}, weights.data());
  } else {
    std::vector<int16_t> centered(weights.size());
    given.read({0, channels}, centered.data());
    std::ranges::copy(centered, weights.begin());
    high_biases = Tensor(DataType::Float32, {channels});
    multipliers = Tensor(DataType::Float32, {channels});
    std::ranges::copy(given.multipliers, multipliers.data<float>());
    for (float* high = high_biases.data<float>(); const int64_t whole : given.integer_bias) {
      bias.push_back(static_cast<float>(low_part(whole)));
      *high++ = static_cast<float>(whole - low_part(whole));
    }
  }
  const int64_t all_taps = z.kernel * y.kernel * x.kernel;
  packed = draft.allocate_weights(groups * group_size * 4);
  float* out = floats_at(packed.memory.get());
  const auto pack_output = [&](int64_t group, int64_t o, const Ints& own_taps) {
    *out++ = bias[group * outputs + o];
    for (int64_t c = 0; c < inputs; ++c) {
      for (const int64_t tap : own_taps) *out++ = weights[((group * outputs + o) * all_taps + tap) * inputs + c];
    }
  };
  for (int64_t group = 0; group < groups; ++group) {
    for (const std::vector<Ints>& of_pass : taps) {
      for (int64_t k = 0; k < std::ssize(of_pass) * outputs; ++k) pack_output(group, k % outputs, of_pass[k / outputs]);
    }
  }
  draft.packed.push_back(stored);
}

}  // namespace ferrule::cpu
