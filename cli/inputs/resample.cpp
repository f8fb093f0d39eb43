#include "inputs/resample.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ferrule::cli {
namespace {

/// The filter is a sinc under a Hann window, with this many zeros on each side.
constexpr int kZeros = 16;
constexpr int kStepsPerZero = 512;
/// Leaves the filter room to fall off before the lower rate's limit.
constexpr double kBandwidth = 0.94;

std::vector<double> filter_table() {
  std::vector<double> table(kZeros * kStepsPerZero + 2);
  table[0] = 1;
  for (int k = 1; k < kZeros * kStepsPerZero; ++k) {
    const double angle = std::numbers::pi * k / kStepsPerZero;
    table[k] = std::sin(angle) / angle * (1 + std::cos(angle / kZeros)) / 2;
  }
  return table;
}

}  // namespace

Sound resampled(const Sound& sound, int64_t rate) {
  if (rate == sound.rate) return sound;
  static const std::vector<double> table = filter_table();
  const int64_t count = std::ssize(sound.samples);
  const double step = static_cast<double>(sound.rate) / static_cast<double>(rate);
  const double cutoff = kBandwidth * std::min(1.0, 1 / step);
  const double reach = kZeros / cutoff;

  Sound result{std::vector<float>((count * rate + sound.rate - 1) / sound.rate), rate};
  for (size_t k = 0; k < result.samples.size(); ++k) {
    const double centre = static_cast<double>(k) * step;
    const int64_t last = std::min(count - 1, static_cast<int64_t>(centre + reach));
    double sum = 0;
    for (auto at = static_cast<int64_t>(std::max(0.0, std::ceil(centre - reach))); at <= last; ++at) {
      const double place = std::abs(static_cast<double>(at) - centre) * cutoff * kStepsPerZero;
      const auto entry = static_cast<size_t>(place);
      sum += sound.samples[at] * std::lerp(table[entry], table[entry + 1], place - static_cast<double>(entry));
    }
    result.samples[k] = static_cast<float>(sum * cutoff);
  }
  return result;
}

}  // namespace ferrule::cli
