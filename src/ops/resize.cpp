#include "ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/define_op.h"

// Scales and positions are worked out in float32, as the formats' own runtimes do: which element is the nearest, and
// even the size of the output, can depend on that rounding.
namespace ferrule {
namespace {

enum : size_t { kImage, kTarget, kRegion };

float ratio(int64_t a, int64_t b) { return static_cast<float>(a) / static_cast<float>(b); }

int64_t to_size(float size) {
  require(size < 0x1p56F, "a size of ", size, " is too large");
  return static_cast<int64_t>(size);
}

/// The one scale that keeps the aspect ratio, and keeps to the bounds that `sizes` set.
float shared_scale(const Resize& op, const Shape& input, std::span<const int64_t> sizes) {
  const bool smallest = op.aspect_ratio == AspectRatio::NotLarger;
  float scale = smallest ? HUGE_VALF : 0;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const float own = ratio(sizes[i], input[op.axes[i]]);
    scale = smallest ? std::min(scale, own) : std::max(scale, own);
  }
  return scale;
}

Dim scaled_size(Dim size, float scale) {
  require(scale > 0, "the scale ", scale, " is not positive");
  if (size.known()) return to_size(static_cast<float>(size.number()) * scale);
  return scale == std::floor(scale) ? size * to_size(scale) : Dim::fresh();
}

Dims shape_from_scales(const Resize& op, Dims shape, const Tensor* target) {
  const Reals scales = target ? reals(*target) : Reals();
  for (size_t i = 0; i < op.axes.size(); ++i) {
    Dim& size = shape[op.axes[i]];
    size = target ? scaled_size(size, static_cast<float>(scales[i])) : Dim::fresh();
  }
  return shape;
}

Dims shape_from_sizes(const Resize& op, const Dims& input, const Dims& sizes) {
  Dims shape = input;
  const bool stretches = op.aspect_ratio == AspectRatio::Stretch;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    require(!sizes[i].known() || sizes[i].number() >= 0, "sizes ", sizes, " include a negative one");
    require(stretches || input[op.axes[i]] != 0, "shape ", input, " has no aspect ratio to keep");
    shape[op.axes[i]] = stretches ? sizes[i] : Dim::fresh();
  }
  if (stretches || !all_known(input) || !all_known(sizes)) return shape;
  const float scale = shared_scale(op, to_shape(input), to_shape(sizes));
  for (const int64_t axis : op.axes)
    shape[axis] = to_size(std::round(scale * static_cast<float>(input[axis].number())));
  return shape;
}

/// How the positions along one axis of the output map to the input.
struct AxisMap {
  int64_t input;
  int64_t output;
  float scale;
  /// The output's length before it was rounded to a size.
  float exact_output;
  float region_start = 0;
  float region_end = 1;

  float position(const Resize& op, int64_t index) const;
};

float AxisMap::position(const Resize& op, int64_t index) const {
  const auto x = static_cast<float>(index);
  const auto last = static_cast<float>(input - 1);
  const auto unscaled = [&](float at) { return op.multiplies ? at * ratio(input, output) : at / scale; };
  switch (op.coordinates) {
    case Coordinates::HalfPixel: return unscaled(x + 0.5F) - 0.5F;
    case Coordinates::HalfPixelSymmetric: {
      const float shift = static_cast<float>(input) / 2 * (1 - static_cast<float>(output) / exact_output);
      return shift + unscaled(x + 0.5F) - 0.5F;
    }
    case Coordinates::PytorchHalfPixel: return output > 1 ? unscaled(x + 0.5F) - 0.5F : 0;
    case Coordinates::AlignCorners:
      if (output == 1) return 0;
      return op.multiplies ? x * (last / static_cast<float>(output - 1)) : x * last / static_cast<float>(output - 1);
    case Coordinates::Asymmetric: return unscaled(x);
    case Coordinates::HalfPixelNearest: return unscaled(x + 0.5F);
    case Coordinates::CropAndResize: break;
  }
  if (output == 1) return (region_start + region_end) * last / 2;
  return region_start * last + x * (region_end - region_start) * last / static_cast<float>(output - 1);
}

AxisMap map_axis(const Resize& op, size_t index, const Shape& input, const Shape& output, const Tensor& target,
                 const Tensor& region) {
  const int64_t from = input[op.axes[index]];
  const int64_t to = output[op.axes[index]];
  AxisMap map{from, to, ratio(to, from), static_cast<float>(to)};
  if (is_real(target.type()) || op.aspect_ratio != AspectRatio::Stretch) {
    map.scale =
        is_real(target.type()) ? static_cast<float>(reals(target)[index]) : shared_scale(op, input, integers(target));
    map.exact_output = map.scale * static_cast<float>(from);
  }
  if (op.coordinates == Coordinates::CropAndResize) {
    const Reals bounds = reals(region);
    map.region_start = static_cast<float>(bounds[index]);
    map.region_end = static_cast<float>(bounds[op.axes.size() + index]);
  }
  return map;
}

double nearest(Rounding rounding, double position) {
  switch (rounding) {
    case Rounding::HalfDown: return std::ceil(position - 0.5);
    case Rounding::HalfUp: return std::floor(position + 0.5);
    case Rounding::Floor: return std::floor(position);
    case Rounding::Ceil: break;
  }
  return std::ceil(position);
}

/// The triangle, or Keys's cubic, at a `distance` that is not negative.
double filter_weight(const Resize& op, double distance) {
  if (op.interpolation == Interpolation::Linear) return std::max(1 - distance, 0.0);
  const double a = op.cubic_coefficient;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? ((distance - 5) * distance + 8) * distance * a - 4 * a : 0;
}

/// Appends the taps around `position`. A `sharpness` below 1 widens the filter.
void append_filter(const Resize& op, double position, double sharpness, int64_t size, ResizeTaps& taps) {
  const int64_t first = static_cast<int64_t>(std::floor(position)) - taps.width / 2 + 1;
  for (int64_t at = first; at < first + taps.width; ++at) {
    const int64_t inside = std::clamp<int64_t>(at, 0, size - 1);
    const double distance = std::fabs(static_cast<double>(at) - position) * sharpness;
    taps.positions.push_back(inside);
    taps.weights.push_back(op.exclude_outside && inside != at ? 0 : filter_weight(op, distance));
  }
  const std::span weights = std::span(taps.weights).last(taps.width);
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum == 0 ? 1 : sum;
}

Reals resample(const Reals& values, const AxisSplit& split, const ResizeTaps& taps) {
  const auto [outer, length, inner] = split;
  Reals results(element_count({outer, std::ssize(taps.outside), inner}));
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t t = 0; t < std::ssize(taps.weights); ++t) {
      if (taps.weights[t] == 0) continue;  // So that an infinity does not turn its neighbours into NaN.
      const double* from = &values[(o * length + taps.positions[t]) * inner];
      double* to = &results[(o * std::ssize(taps.outside) + t / taps.width) * inner];
      for (int64_t i = 0; i < inner; ++i) to[i] += taps.weights[t] * from[i];
    }
  }
  return results;
}

}  // namespace

void Resize::infer(Inference& in) const {
  const TensorInfo& x = in.input(kImage);
  const TensorInfo& target = in.input(kTarget);
  check_axes(axes, x.rank());
  require(!conflict(product(target.shape), std::ssize(axes)), "sizes or scales of shape ", target.shape,
          " do not suit axes ", axes);
  if (coordinates == Coordinates::CropAndResize) {
    require(in.has(kRegion) && !conflict(product(in.input(kRegion).shape), 2 * std::ssize(axes)),
            "a crop needs a start and an end for each of axes ", axes);
  }
  const Dims shape = is_real(target.type) ? shape_from_scales(*this, x.shape, in.data(kTarget))
                                          : shape_from_sizes(*this, x.shape, Dims(in.sizes(kTarget)));
  require(product(x.shape) != 0 || !product(shape).known() || product(shape) == 0, "cannot resize the empty shape ",
          x.shape, " to ", shape);
  in.output(uniform_or_float(x.type), shape);
}

ResizeTaps Resize::taps(size_t index, const Shape& input, const Shape& output, const Tensor& target,
                        const Tensor& region) const {
  if (input[axes[index]] == 0 || output[axes[index]] == 0) return {};
  const AxisMap map = map_axis(*this, index, input, output, target, region);
  const bool crops = coordinates == Coordinates::CropAndResize;
  const bool unchanged = map.scale == 1 && map.region_start == 0 && map.region_end == 1;
  const bool picks = unchanged || interpolation == Interpolation::Nearest;
  const double sharpness = antialias ? std::min(map.scale, 1.0F) : 1;
  const double radius = (interpolation == Interpolation::Cubic ? 2 : 1) / sharpness;
  const auto last = static_cast<double>(map.input - 1);

  ResizeTaps taps{.width = picks ? 1 : 2 * static_cast<int64_t>(std::ceil(radius))};
  taps.outside.resize(map.output);
  taps.positions.reserve(map.output * taps.width);
  taps.weights.reserve(map.output * taps.width);
  for (int64_t out = 0; out < map.output; ++out) {
    double position = unchanged ? static_cast<double>(out) : map.position(*this, out);
    const bool outside = crops && !(position >= 0 && position <= last);
    if (outside) {
      taps.outside[out] = true;
      position = 0;
    }
    if (picks) {
      taps.positions.push_back(static_cast<int64_t>(std::clamp(nearest(rounding, position), 0.0, last)));
      taps.weights.push_back(1);
    } else {
      append_filter(*this, position, sharpness, map.input, taps);
    }
  }
  return taps;
}

void Resize::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(kImage);
  const Tensor& out = io.output();
  const Tensor region = io.has(kRegion) ? io.input(kRegion) : Tensor();
  // The axes that shrink go first, so that nothing on the way is larger than both the input and the output.
  Ints order = iota(0, std::ssize(axes));
  std::ranges::stable_partition(order, [&](int64_t i) { return out.shape()[axes[i]] < x.shape()[axes[i]]; });
  std::vector<ResizeTaps> tables(axes.size());
  Reals values = reals(x);
  Shape shape = x.shape();
  for (const int64_t i : order) {
    tables[i] = taps(i, x.shape(), out.shape(), io.input(kTarget), region);
    values = resample(values, AxisSplit(shape, axes[i]), tables[i]);
    shape[axes[i]] = out.shape()[axes[i]];
  }
  if (!is_real(out.type())) {
    for (double& value : values) value = std::nearbyint(value);
  }
  store(out, values);

  for (size_t i = 0; i < axes.size(); ++i) {
    for (int64_t index = 0; index < shape[axes[i]]; ++index) {
      if (!tables[i].outside[index]) continue;
      const Tensor beyond = out.slice(axes[i], index, 1);
      copy(filled(out.type(), beyond.shape(), extrapolation), beyond);
    }
  }
}

std::optional<Op> Resize::permuted(const Ints& order) const {
  Resize moved = *this;
  moved.axes = permuted_axes(axes, order);
  return moved;
}

FERRULE_DEFINE_OP(Resize);

}  // namespace ferrule
