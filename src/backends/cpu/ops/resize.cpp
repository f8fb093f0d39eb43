#include "ops/resize.h"

#include <cstring>
#include <utility>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"

namespace ferrule::cpu {
namespace {

/// The taps along one axis, as the kernel takes them.
struct Taps {
  Taps(size_t axis, const ResizeTaps& taps)
      : axis(axis),
        width(taps.width),
        positions(taps.positions.begin(), taps.positions.end()),
        weights(taps.weights.begin(), taps.weights.end()) {}

  int64_t count() const { return std::ssize(positions) / width; }

  size_t axis;
  int64_t width;
  std::vector<int32_t> positions;
  std::vector<float> weights;
};

/// Writes the output positions `range` of one [length, row] matrix, whose rows have `bytes`.
void resample(const Kernels& kernels, const Taps& taps, Range range, const std::byte* in, int64_t bytes, Target out) {
  if (taps.width > 1) {
    return kernels.axis.resample({floats_at(in), &taps.positions[range.begin * taps.width],
                                  &taps.weights[range.begin * taps.width], taps.width, range.size(), bytes / 4,
                                  floats_at(out.data)});
  }
  const std::span positions(&taps.positions[range.begin], range.size());
  const auto copy = [&](auto size) {
    for (std::byte* to = out.data; const int64_t position : positions)
      std::memcpy(std::exchange(to, to + size), in + position * size, size);
  };
  // A size that is known to the compiler makes each copy a move instead of a call.
  if (bytes == 1) return copy(std::integral_constant<int64_t, 1>{});
  bytes == 4 ? copy(std::integral_constant<int64_t, 4>{}) : copy(bytes);
}

/// Where each position has one float, the vectors run along the axis itself.
Step plan_last_axis(const Kernels& kernels, const Taps& taps, const AxisSplit& split, int threads) {
  const int64_t count = taps.count();
  const int64_t stride = round_up(count, kWidestLanes);
  std::vector<int32_t> positions(taps.width * stride);
  std::vector<float> weights(positions.size());
  for (int64_t k = 0; k < count * taps.width; ++k) {
    positions[k % taps.width * stride + k / taps.width] = taps.positions[k];
    weights[k % taps.width * stride + k / taps.width] = taps.weights[k];
  }
  return {[=, &kernels, width = taps.width](const Call& call) {
    for_each_range(threads, split.outer, [&](Range rows, int /*thread*/) {
      kernels.axis.gathered_sums({{call.input() + rows.begin * split.length * 4, split.length * 4},
                                  rows.size(),
                                  positions.data(),
                                  weights.data(),
                                  width,
                                  stride,
                                  count,
                                  {call.output() + rows.begin * count * 4, count * 4}});
    });
  }};
}

Step plan_axis(const Kernels& kernels, const Taps& taps, const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  const AxisSplit split(x.shape(), taps.axis);
  const int64_t bytes = split.inner * size_of(x.type());
  const int threads = useful_threads(planning.threads, static_cast<double>(planning.outputs[0].byte_size()) / 8);
  if (split.inner == 1 && taps.width > 1) return plan_last_axis(kernels, taps, split, threads);
  return {[=, &kernels](const Call& call) {
    const int64_t count = taps.count();
    for_each_range(threads, split.outer * count, [&](Range rows, int /*thread*/) {
      for (int64_t o = rows.begin / count; o * count < rows.end; ++o) {
        const Range own{std::max<int64_t>(rows.begin - o * count, 0), std::min(rows.end - o * count, count)};
        resample(kernels, taps, own, call.input() + o * split.length * bytes, bytes,
                 {call.output() + (o * count + own.begin) * bytes, bytes});
      }
    });
  }};
}

Step plan_resize(const Kernels& kernels, const Node& node, const Planning& planning) {
  const Resize& op = *node.as<Resize>();
  Shape shape = planning.inputs[0].shape();
  const Shape& result = planning.outputs[0].shape();
  std::vector<Taps> passes;
  for (size_t k = 0; k < op.axes.size(); ++k) {
    Taps taps(op.axes[k], op.taps(k, shape, result, planning.info(node.input(1)).data, {}));
    const bool is_identity = taps.width == 1 && std::ranges::equal(taps.positions, iota(0, shape[taps.axis]));
    if (!is_identity) passes.push_back(std::move(taps));
  }
  // A pass along an outer axis has the longest rows, so it should be the one that sees the most elements.
  const bool grows = element_count(result) > element_count(shape);
  std::ranges::sort(passes, [&](const Taps& a, const Taps& b) { return grows ? a.axis > b.axis : a.axis < b.axis; });

  Sequence sequence(kernels, planning);
  Sequence::Place values = sequence.input();
  if (passes.empty()) sequence.copy(values, sequence.output());
  for (const Taps& taps : passes) {
    shape[taps.axis] = result[taps.axis];
    const Sequence::Place next =
        &taps == &passes.back() ? sequence.output() : sequence.temporary(values.view.type(), shape);
    sequence.add([&](const Planning& part) { return plan_axis(kernels, taps, part); }, {values}, {next});
    values = next;
  }
  return std::move(sequence).finish();
}

bool only_moves(const Node& node) {
  const ElementType& type = node.input(0)->type;
  return node.as<Resize>()->interpolation == Interpolation::Nearest && type == node.output()->type && size_of(type) > 0;
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  draft.write(node.output());
  draft.compiled.plan = [&node, &kernels = draft.kernels](const Planning& planning) {
    return plan_resize(kernels, node, planning);
  };
  if (!only_moves(node)) convert_operands_to_floats(draft);
  fall_back_unless_axes_are_short(draft);
}

std::string refusal(const Node& node) {
  if (node.as<Resize>()->coordinates == Coordinates::CropAndResize) return "it does not crop";
  return only_moves(node) ? "" : refusal_unless_like_floats(node, 1);
}

constexpr Operator kOperators[] = {{"Resize", refusal, compile}};

}  // namespace

Operators resize_operators() { return kOperators; }

}  // namespace ferrule::cpu
