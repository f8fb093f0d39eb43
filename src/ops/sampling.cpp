#include "ferrule/ops/sampling.h"

#include <array>
#include <cmath>

#include "base/budget.h"
#include "base/function_ref.h"
#include "ops/grid_taps.h"
#include "ops/operands.h"

namespace ferrule {
namespace {

using Taps = std::vector<PixelTap>;

/// Keys' cubic convolution kernel, with the coefficient that PyTorch and OpenCV use.
double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  return ((distance - 5) * distance + 8) * distance * kA - 4 * kA;
}

/// Folds `position` into [low, high], as mirrors at both ends would.
double reflected(double position, double low, double high) {
  if (high <= low) return low;
  const double phase = std::fmod(std::fabs(position - low), 2 * (high - low));
  return low + std::min(phase, 2 * (high - low) - phase);
}

/// The pixel position that stands in for `position`. With zero padding that is `position` itself, inside or not.
double padded_position(const GridSample& op, double position, double size) {
  if (op.padding == GridPadding::Zeros) return position;
  const double margin = op.units == GridUnits::Edges ? 0.5 : 0;
  if (op.padding == GridPadding::Reflection) position = reflected(position, -margin, size - 1 + margin);
  return std::min(std::max(position, 0.0), size - 1);
}

/// Adds every combination of one tap for each axis to `sums`, which has an element for each channel.
void add_taps(const double* pixels, std::span<const Taps> axes, const int64_t* strides, double weight,
              std::span<double> sums) {
  if (weight == 0) return;  // As in a resize, such a pixel takes no part, even if it is not finite.
  if (axes.empty()) {
    for (size_t channel = 0; channel < sums.size(); ++channel) sums[channel] += weight * pixels[channel];
    return;
  }
  for (const PixelTap& tap : axes[0]) {
    add_taps(pixels + tap.index * strides[0], axes.subspan(1), strides + 1, weight * tap.weight, sums);
  }
}

void infer_regions(Inference& in, int64_t height, int64_t width) {
  const TensorInfo& x = real_input(in, 0, "the images", 4);
  const Dim count = real_input(in, 1, "the regions", 2).shape[0];
  check_shape(in, 1, "the regions", {count, 4});
  require(!is_real(in.input(2).type), "the regions' batch indices are ", in.input(2).type, ", not integers");
  check_shape(in, 2, "the regions' batch indices", {count});
  require(height > 0 && width > 0, "cannot pool to ", height, " by ", width, " bins");
  require(x.shape[1] != 0 && x.shape[2] != 0, "cannot pool images of shape ", x.shape);
  in.output(uniform_or_float(x.type), {count, height, width, x.shape[3]});
}

/// One bin's way along one axis of the image. Float32, so that sizes round as they did when the model was trained.
struct Bin {
  float region_start;
  float region_end;
  int64_t index;
  int64_t bins;
  int64_t pixels;
};

/// The taps of a bin along one axis.
using FindTaps = FunctionRef<Taps(const Bin& bin)>;

/// Each bin is the weighted sum over its rows' and columns' taps, or with `max` the largest term of that sum.
void pool_regions(const Evaluation& io, float scale, bool max, FindTaps find_taps) {
  const Shape& input = io.input(0).shape();
  const Shape& output = io.output().shape();
  const Shape strides = contiguous_strides(input);
  const Reals pixels = reals(io.input(0));
  const Reals regions = reals(io.input(1));
  const Ints images = integers(io.input(2));
  Reals results(io.output().size());
  double* result = results.data();
  for_each_index({output[0], output[1], output[2]}, [&](const Shape& index) {
    const int64_t image = images[index[0]];
    require(image >= 0 && image < input[0], "a region is in image ", image, " of a batch of ", input[0]);
    const auto edge = [&](int64_t which) {
      const float position = static_cast<float>(regions[4 * index[0] + which]) * scale;
      require(std::fabs(position) < 0x1p24F, "a region has an edge at ", position);
      return position;
    };
    const std::array<Taps, 2> taps{find_taps({edge(1), edge(3), index[1], output[1], input[1]}),
                                   find_taps({edge(0), edge(2), index[2], output[2], input[2]})};
    spend_folding(static_cast<double>(taps[0].size()) * static_cast<double>(taps[1].size()) *
                  static_cast<double>(output[3]));
    const double* first = &pixels[image * strides[0]];
    const std::span<double> bin(result, output[3]);
    result += output[3];
    if (!max) return add_taps(first, taps, &strides[1], 1, bin);
    if (!taps[0].empty() && !taps[1].empty()) std::fill(bin.begin(), bin.end(), -HUGE_VAL);
    for (const PixelTap& row : taps[0]) {
      for (const PixelTap& column : taps[1]) {
        const double* pixel = first + row.index * strides[1] + column.index * strides[2];
        for (size_t c = 0; c < bin.size(); ++c) bin[c] = std::max(bin[c], row.weight * column.weight * pixel[c]);
      }
    }
  });
  store(io.output(), results);
}

Taps aligned_taps(const RoiAlign& op, const Bin& bin) {
  const float shift = op.half_pixel ? 0.5F : 0;
  const float extent = (bin.region_end - shift) - (bin.region_start - shift);
  const float size = (op.half_pixel ? extent : std::max(extent, 1.0F)) / static_cast<float>(bin.bins);
  const int64_t samples = op.samples > 0 ? op.samples : static_cast<int64_t>(std::ceil(size));
  const float start = bin.region_start - shift + static_cast<float>(bin.index) * size;
  const double share = op.max ? 1 : 1 / static_cast<double>(samples);
  const auto position_of = [&](int64_t sample) {
    return start + (static_cast<float>(sample) + 0.5F) * size / static_cast<float>(samples);
  };
  // A region may be vast, so the samples that lie before the image are skipped in ever shorter leaps.
  int64_t first = 0;
  for (int64_t leap = size > 0 ? samples : 0; leap > 0; leap /= 2) {
    while (first + leap <= samples && position_of(first + leap - 1) < -1) first += leap;
  }
  Taps taps;
  bool strays = first > 0;
  for (int64_t sample = first; sample < samples; ++sample) {
    const float position = position_of(sample);
    if (position < -1 || position > static_cast<float>(bin.pixels)) {
      strays = true;
      if (size > 0) break;
      continue;
    }
    const double inside = std::clamp<double>(position, 0, static_cast<double>(bin.pixels - 1));
    const auto below = static_cast<int64_t>(inside);
    const double fraction = inside - static_cast<double>(below);
    taps.push_back({below, share * (1 - fraction)});
    taps.push_back({std::min(below + 1, bin.pixels - 1), share * fraction});
  }
  // A sample that is more than a pixel outside the image counts as 0, which may be the maximum.
  if (strays) taps.push_back({0, 0});
  return taps;
}

Taps whole_pixel_taps(const Bin& bin) {
  const float start = std::round(bin.region_start);
  const float size = std::max(std::round(bin.region_end) - start + 1, 1.0F) / static_cast<float>(bin.bins);
  const auto first = static_cast<int64_t>(start + std::floor(static_cast<float>(bin.index) * size));
  const auto end = static_cast<int64_t>(start + std::ceil(static_cast<float>(bin.index + 1) * size));
  Taps taps;
  for (int64_t pixel = std::max<int64_t>(first, 0); pixel < std::min(end, bin.pixels); ++pixel)
    taps.push_back({pixel, 1});
  return taps;
}

}  // namespace

GridTaps::GridTaps(const GridSample& op, double coordinate, int64_t pixels) {
  const auto size = static_cast<double>(pixels);
  double position = coordinate;
  if (op.units == GridUnits::Edges) position = ((coordinate + 1) * size - 1) / 2;
  if (op.units == GridUnits::Centers) position = (coordinate + 1) / 2 * (size - 1);
  // Positions that are ties in float32, where grids are made, must be ties here.
  if (op.interpolation == Interpolation::Nearest) position = static_cast<float>(position);
  if (op.interpolation != Interpolation::Cubic) position = padded_position(op, position, size);

  const auto add = [&](double pixel, double weight) {
    pixel = padded_position(op, pixel, size);
    if (pixel >= 0 && pixel < size) taps[count++] = {static_cast<int64_t>(pixel), weight};
  };
  const double below = std::floor(position);
  if (op.interpolation == Interpolation::Nearest) {
    add(std::nearbyint(position), 1);
  } else if (op.interpolation == Interpolation::Linear) {
    add(below, 1 - (position - below));
    add(below + 1, position - below);
  } else {
    for (int step = -1; step <= 2; ++step) add(below + step, cubic_weight(std::fabs(below + step - position)));
  }
}

void GridSample::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  const TensorInfo& grid = in.input(1);
  require(is_real(grid.type), "the grid is ", grid.type, ", not real numbers");
  require(x.rank() >= 3 && grid.rank() >= 2 && !conflict(x.shape[0], grid.shape[0]) &&
              !conflict(grid.shape.back(), static_cast<int64_t>(x.rank()) - 2),
          "a grid of shape ", grid.shape, " does not suit channels-last images of shape ", x.shape);
  Dims shape = grid.shape;
  shape.back() = x.shape.back();
  in.output(uniform_or_float(x.type), shape);
}

void GridSample::evaluate(const Evaluation& io) const {
  const Shape& input = io.input(0).shape();
  const Shape strides = contiguous_strides(input);
  const Reals pixels = reals(io.input(0));
  const Reals grid = reals(io.input(1));
  const size_t rank = input.size() - 2;
  const int64_t channels = input.back();
  const int64_t points = io.output().size() / channels;
  const double taps_per_axis = interpolation == Interpolation::Cubic ? 4 : 2;
  spend_folding(static_cast<double>(io.output().size()) * std::pow(taps_per_axis, rank));
  Reals results(io.output().size());
  std::vector<Taps> taps(rank);
  for (int64_t point = 0; point < points && !pixels.empty(); ++point) {
    for (size_t axis = 0; axis < rank; ++axis) {
      const GridTaps found(*this, grid[point * rank + rank - 1 - axis], input[1 + axis]);
      taps[axis].assign(found.begin(), found.end());
    }
    const int64_t image = point / (points / input[0]);
    add_taps(&pixels[image * strides[0]], taps, &strides[1], 1, std::span(results).subspan(point * channels, channels));
  }
  store(io.output(), results);
}

void RoiAlign::infer(Inference& in) const {
  constexpr int64_t kMostSamples = 1024;
  require(samples >= 0 && samples <= kMostSamples, "cannot take ", samples, " samples along a bin");
  infer_regions(in, height, width);
}

void RoiAlign::evaluate(const Evaluation& io) const {
  pool_regions(io, scale, max, [&](const Bin& bin) { return aligned_taps(*this, bin); });
}

void RoiPool::infer(Inference& in) const { infer_regions(in, height, width); }

void RoiPool::evaluate(const Evaluation& io) const {
  pool_regions(io, scale, true, [](const Bin& bin) { return whole_pixel_taps(bin); });
}

FERRULE_DEFINE_OP(GridSample);
FERRULE_DEFINE_OP(RoiAlign);
FERRULE_DEFINE_OP(RoiPool);

}  // namespace ferrule
