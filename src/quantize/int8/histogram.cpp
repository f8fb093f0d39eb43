#include "quantize/int8/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ferrule::quantizer {
namespace {

/// Five bits of the significand are left, so a bin is at most 3% wide.
constexpr int kDroppedBits = 18;

struct Bin {
  double count;
  double x;
  /// Of the function that reads it, or of the identity.
  double y;
  double slope;
};

ElementType type_for(double lowest, double highest) {
  constexpr double kLeastScale = 1e-10;
  const double scale = std::max((highest - lowest) / 255, kLeastScale);
  return {DataType::UInt8, static_cast<float>(scale), static_cast<int32_t>(std::lround(-lowest / scale))};
}

}  // namespace

void Histogram::add(const Tensor& x) {
  counts_.resize(size_t{1} << (32 - kDroppedBits));
  float lowest = lowest_;
  float highest = highest_;
  for (const float number : std::span(x.data<float>(), x.size())) {
    ++counts_[std::bit_cast<uint32_t>(number) >> kDroppedBits];
    lowest = std::min(lowest, number);
    highest = std::max(highest, number);
  }
  lowest_ = lowest;
  highest_ = highest;
}

Rounding Histogram::best_rounding(const Unary* then, double clipping_weight) const {
  const auto f = [&](double x) { return then ? then->apply(x) : x; };
  std::vector<Bin> bins;
  double total = 0;
  for (uint32_t k = 0; k < counts_.size(); ++k) {
    const float middle = std::bit_cast<float>(k << kDroppedBits | 1 << (kDroppedBits - 1));
    if (counts_[k] == 0 || !std::isfinite(middle)) continue;
    const double x = std::clamp(middle, lowest_, highest_);
    constexpr double kNudge = 1e-3;
    bins.push_back({static_cast<double>(counts_[k]), x, f(x), (f(x + kNudge) - f(x - kNudge)) / (2 * kNudge)});
    total += bins.back().count;
  }
  std::array<double, 2> widest{};
  for (const Bin& bin : bins) widest = {std::min(widest[0], bin.x), std::max(widest[1], bin.x)};
  if (std::isfinite(lowest_ - highest_)) widest = {lowest_, highest_};

  const auto noise_of = [&](std::array<double, 2> range) {
    const double step = (range[1] - range[0]) / 255;
    const std::array<double, 2> ends{f(range[0]), f(range[1])};
    double sum = 0;
    for (const Bin& bin : bins) {
      const double clipped = bin.x < range[0] ? bin.y - ends[0] : bin.x > range[1] ? bin.y - ends[1] : 0;
      const double rounded = std::min(bin.x * bin.x, step * step / 12) * bin.slope * bin.slope;
      sum += bin.count * (clipping_weight * clipped * clipped + rounded);
    }
    return sum / std::max(total, 1.0);
  };
  // Each end in turn is drawn in, by up to 256 times.
  constexpr int kTries = 96;
  constexpr double kTriesPerHalving = 12;
  std::array<double, 2> best = widest;
  double least = noise_of(best);
  for (const size_t end : {0, 1, 0, 1}) {
    for (int k = 0; k <= kTries; ++k) {
      std::array<double, 2> range = best;
      range[end] = widest[end] * std::exp2(-k / kTriesPerHalving);
      if (const double noise = noise_of(range); noise < least) std::tie(best, least) = std::pair(range, noise);
    }
  }
  return {type_for(best[0], best[1]), least};
}

void RowScales::add(const Tensor& x) {
  const int64_t width = x.shape().back();
  for (int64_t first = 0; first < x.size(); first += width) {
    const auto [lowest, highest] = std::ranges::minmax(std::span(x.data<float>() + first, width));
    for (size_t k = 0; k < kZeroPoints.size(); ++k) {
      const double zero_point = kZeroPoints[k];
      const double scale = std::max(highest / (255 - zero_point), -lowest / zero_point);
      squares_[k] += scale * scale;
    }
    rows_ += 1;
  }
}

Rounding RowScales::best_rounding() const {
  const auto best = std::ranges::min_element(squares_) - squares_.begin();
  return {{DataType::UInt8, 1, kZeroPoints[best]}, squares_[best] / 12 / std::max(rows_, 1.0)};
}

}  // namespace ferrule::quantizer
