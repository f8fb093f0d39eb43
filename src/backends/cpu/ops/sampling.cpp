#include "ferrule/ops/sampling.h"

#include <utility>

#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/reference/reference_backend.h"
#include "ops/grid_taps.h"
#include "tensor/layout.h"

// The points of a grid list the pixels around them with their weights, a batch at a time. A kernel then sums those:
// a point's channels at once if they fill vectors, and else one channel of several points.
namespace ferrule::cpu {
namespace {

constexpr size_t kMostAxes = 3;

/// The taps of a batch of points, as [tap, point].
class Batch {
 public:
  static constexpr int64_t kPoints = 64;
  /// Those of a cubic sample along all the axes.
  static constexpr int64_t kMostTaps = 64;

  /// `strides` count in whatever units the positions should. Each point lists the last axis first.
  Batch(const Kernels& kernels, const GridSample& op, const Shape& image, const Shape& strides, const float* points,
        int64_t count) {
    const int64_t width = op.interpolation == Interpolation::Cubic    ? 4
                          : op.interpolation == Interpolation::Linear ? 2
                                                                      : 1;
    const int64_t rank = std::ssize(image);
    std::fill_n(positions.begin(), kPoints, 0);
    std::fill_n(weights.begin(), kPoints, 1);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const AxisTaps own(kernels, op, image[axis], points + rank - 1 - axis, rank, count);
      const auto stride = static_cast<int32_t>(strides[axis]);
      // Backwards, so that each tap so far is read before its combinations replace it.
      for (int64_t k = taps * width; k-- > 0;) {
        const int64_t earlier = k / width * kPoints;
        const int64_t added = k % width * kPoints;
        for (int64_t i = 0; i < kPoints; ++i) {
          positions[k * kPoints + i] = positions[earlier + i] + own.pixels[added + i] * stride;
          weights[k * kPoints + i] = weights[earlier + i] * own.weights[added + i];
        }
      }
      taps *= width;
    }
  }

  std::array<int32_t, kMostTaps * kPoints> positions;
  std::array<float, kMostTaps * kPoints> weights;
  int64_t taps = 1;

 private:
  /// Those that a point lacks, and all those past the last point, have no weight.
  struct AxisTaps {
    AxisTaps(const Kernels& kernels, const GridSample& op, int64_t size, const float* coordinates, int64_t stride,
             int64_t count) {
      if (op.interpolation == Interpolation::Linear && op.padding != GridPadding::Reflection) {
        const double middle = static_cast<double>(size - 1) / 2;
        const double scale = op.units == GridUnits::Pixels ? 1 : op.units == GridUnits::Edges ? middle + 0.5 : middle;
        kernels.axis.linear_taps({coordinates, stride, count, scale, op.units == GridUnits::Pixels ? 0 : middle,
                                  static_cast<int32_t>(size), op.padding == GridPadding::Border, pixels.data(),
                                  weights.data(), kPoints});
        return;
      }
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t at = i; const PixelTap& tap : GridTaps(op, coordinates[i * stride], size)) {
          pixels[at] = static_cast<int32_t>(tap.index);
          weights[std::exchange(at, at + kPoints)] = static_cast<float>(tap.weight);
        }
      }
    }

    std::array<int32_t, 4 * kPoints> pixels{};
    std::array<float, 4 * kPoints> weights{};
  };
};

void sum_channels(const Kernels& kernels, const Batch& batch, const float* image, int64_t count, int64_t channels,
                  float* out) {
  std::array<int32_t, Batch::kMostTaps * Batch::kPoints> positions;
  std::array<float, Batch::kMostTaps * Batch::kPoints> weights;
  const int64_t row = batch.taps * 4;
  kernels.move.transpose({bytes_of(batch.positions.data()), Batch::kPoints * 4}, {bytes_of(positions.data()), row},
                         batch.taps, count);
  kernels.move.transpose({bytes_of(batch.weights.data()), Batch::kPoints * 4}, {bytes_of(weights.data()), row},
                         batch.taps, count);
  kernels.axis.resample({image, positions.data(), weights.data(), batch.taps, count, channels, out});
}

Step plan_samples(const Kernels& kernels, const GridSample& op, bool in_planes, const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  const Shape image(x.shape().begin() + 1, x.shape().end() - 1);
  const Shape strides = contiguous_strides(image);
  const int64_t channels = x.shape().back();
  const int64_t pixels = element_count(image);
  const int64_t points = planning.outputs[0].size() / channels / x.shape()[0];
  const int64_t batches = ceil_div(points, Batch::kPoints);
  const int threads = useful_threads(planning.threads, static_cast<double>(x.shape()[0] * points * (20 + channels)));
  return {[=, &kernels, images = x.shape()[0]](const Call& call) {
    for_each_range(threads, images * batches, [&](Range items, int /*thread*/) {
      for (int64_t item = items.begin; item < items.end; ++item) {
        const int64_t n = item / batches;
        const int64_t first = item % batches * Batch::kPoints;
        const int64_t count = std::min(Batch::kPoints, points - first);
        const Batch batch(kernels, op, image, strides, call.input<float>(1) + (n * points + first) * image.size(),
                          count);
        const float* in = call.input<float>() + n * pixels * channels;
        float* out = call.output<float>() + n * points * channels;
        if (in_planes) {
          kernels.axis.gathered_sums({{bytes_of(in), pixels * 4},
                                      channels,
                                      batch.positions.data(),
                                      batch.weights.data(),
                                      batch.taps,
                                      Batch::kPoints,
                                      count,
                                      {bytes_of(out + first), points * 4}});
        } else {
          sum_channels(kernels, batch, in, count, channels, out + first * channels);
        }
      }
    });
  }};
}

void compile(const Node& node, Draft& draft) {
  const Dim channels = node.input(0)->shape.back();
  const bool are_floats = node.input(0)->type == DataType::Float32 && node.output()->type == DataType::Float32;
  const bool in_planes = are_floats && channels.known() && channels.number() < draft.kernels.lanes;
  draft.read(node.input(0), in_planes ? Layout::Planes : Layout::Dense);
  draft.read(node.input(1));
  draft.write(node.output(), in_planes ? Layout::Planes : Layout::Dense);
  draft.compiled.plan = [&node, in_planes, &kernels = draft.kernels](const Planning& planning) {
    return plan_samples(kernels, *node.as<GridSample>(), in_planes, planning);
  };
  convert_operands_to_floats(draft);
  fall_back_unless(
      draft.compiled,
      [](const Planning& planning) {
        const Shape& shape = planning.inputs[0].shape();
        return product(shape, 1, shape.size() - 1) < INT32_MAX;
      },
      "cpu: the image is too large for its tables");
}

std::string refusal(const Node& node) {
  return node.input(0)->rank() > kMostAxes + 2 ? "it has no kernel for more than three spatial axes"
                                               : refusal_unless_like_floats(node);
}

constexpr Operator kOperators[] = {{"GridSample", refusal, compile}};

}  // namespace

Operators sampling_operators() { return kOperators; }

}  // namespace ferrule::cpu
