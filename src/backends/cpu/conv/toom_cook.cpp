#include "backends/cpu/conv/toom_cook.h"

#include <cmath>
#include <span>
#include <vector>

#include "base/arithmetic.h"

namespace ferrule::cpu {
namespace {

/// Its coefficients, the lowest power first.
std::vector<double> polynomial_with_roots(std::span<const double> roots, int64_t left_out) {
  std::vector<double> product{1};
  for (int64_t k = 0; k < std::ssize(roots); ++k) {
    if (k == left_out) continue;
    product.insert(product.begin(), 0);
    for (size_t i = 0; i + 1 < product.size(); ++i) product[i] -= roots[k] * product[i + 1];
  }
  return product;
}

double value_at(std::span<const double> polynomial, double x) {
  double sum = 0;
  for (size_t k = polynomial.size(); k-- > 0;) sum = sum * x + polynomial[k];
  return sum;
}

}  // namespace

ToomCook::ToomCook(int64_t taps, int64_t stride)
    : places(places_for(taps, stride)), outputs(outputs_for(taps, stride)) {
  for (int64_t phase = 0, first = 0; phase < stride; ++phase) {
    const int64_t own_taps = ceil_div(taps - phase, stride);
    add_phase(phase, stride, own_taps, first);
    first += outputs + own_taps - 1;
  }
}

void ToomCook::add_phase(int64_t phase, int64_t stride, int64_t taps, int64_t first) {
  // Points near 1 keep the rounding errors small.
  constexpr double kPoints[] = {0, 1, -1, 2, -0.5, 0.5, -2};
  const int64_t count = outputs + taps - 1;
  const std::span points(kPoints, count - 1);
  for (int64_t p = 0; p < count; ++p) {
    const int64_t place = first + p;
    const bool is_infinite = p == count - 1;
    const std::vector<double> others = polynomial_with_roots(points, p);
    const double divisor = is_infinite ? 1 : value_at(others, points[p]);
    const auto power = [&](int64_t k, int64_t terms) {
      return is_infinite ? (k == terms - 1 ? 1 : 0) : std::pow(points[p], k);
    };
    const auto of_tap = [&](int64_t k) { return (k * stride + phase) * places + place; };
    for (int64_t k = 0; k < std::ssize(others); ++k)
      spread[place * places + k * stride + phase] = static_cast<float>(others[k]);
    for (int64_t k = 0; k < outputs; ++k) gather[k * places + place] = static_cast<float>(power(k, outputs));
    for (int64_t k = 0; k < taps; ++k) to_places[of_tap(k)] = static_cast<float>(power(k, taps) / divisor);
    if (p >= taps) continue;
    // The first points are enough to interpolate the taps again.
    const std::vector<double> fewer = polynomial_with_roots(points.first(taps), p);
    for (int64_t k = 0; k < taps; ++k)
      to_taps[of_tap(k)] = static_cast<float>(fewer[k] * divisor / value_at(fewer, points[p]));
  }
}

}  // namespace ferrule::cpu
