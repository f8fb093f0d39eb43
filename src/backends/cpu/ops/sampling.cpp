#include "ferrule/ops/sampling.h"

#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/reference/reference_backend.h"
#include "ops/grid_taps.h"

// Each point of a grid lists the pixels around it with their weights, and a kernel sums their channels.
namespace ferrule::cpu {
namespace {

constexpr size_t kMostAxes = 3;
/// Those of a cubic sample along all the axes.
constexpr size_t kMostTaps = 64;

struct Sample {
  /// `point` lists the last axis first.
  Sample(const GridSample& op, const Shape& image, const float* point) {
    pixels[0] = 0;
    weights[0] = 1;
    for (size_t axis = 0; axis < image.size(); ++axis) {
      const GridTaps taps(op, point[image.size() - 1 - axis], image[axis]);
      // Backwards, so that each tap so far is read before its combinations replace it.
      for (size_t k = count; k-- > 0;) {
        const int64_t line = pixels[k] * image[axis];
        const double weight = weights[k];
        size_t slot = k * taps.count;
        for (const PixelTap& tap : taps) {
          pixels[slot] = static_cast<int32_t>(line + tap.index);
          weights[slot++] = static_cast<float>(weight * tap.weight);
        }
      }
      count *= taps.count;
    }
  }

  std::array<int32_t, kMostTaps> pixels;
  std::array<float, kMostTaps> weights;
  size_t count = 1;
};

Step plan_samples(const Kernels& kernels, const GridSample& op, const Planning& planning) {
  const Shape& shape = planning.inputs[0].shape();
  const Shape image(shape.begin() + 1, shape.end() - 1);
  const int64_t channels = shape.back();
  const int64_t image_size = product(shape, 1, shape.size());
  const int64_t points = planning.outputs[0].size() / channels;
  const int64_t points_per_image = points / shape[0];
  const int threads = useful_threads(planning.threads, static_cast<double>(points * (100 + channels)));
  return {[=, &kernels](const Call& call) {
    for_each_range(threads, points, [&](Range own, int /*thread*/) {
      for (int64_t point = own.begin; point < own.end; ++point) {
        const Sample sample(op, image, call.input<float>(1) + point * image.size());
        kernels.row.resample({call.input<float>() + point / points_per_image * image_size, sample.pixels.data(),
                              sample.weights.data(), static_cast<int64_t>(sample.count), 1, channels,
                              call.output<float>() + point * channels});
      }
    });
  }};
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  draft.read(node.input(1));
  draft.write(node.output());
  draft.compiled.plan = [&node, &kernels = draft.kernels](const Planning& planning) {
    return plan_samples(kernels, *node.as<GridSample>(), planning);
  };
  convert_operands_to_floats(draft);
  fall_back_unless(
      draft.compiled,
      [](const Planning& planning) {
        const Shape& shape = planning.inputs[0].shape();
        return product(shape, 1, shape.size() - 1) <= INT32_MAX;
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
