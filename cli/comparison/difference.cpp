#include "comparison/difference.h"

#include <algorithm>
#include <cmath>

#include "conversion.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// A string counts as 1 if it is the expected one, and else as 0.
std::pair<Tensor, Tensor> as_numbers(const Tensor& actual, const Tensor& expected) {
  if (expected.type() != DataType::String)
    return {converted(actual, DataType::Float64), converted(expected, DataType::Float64)};
  const Tensor agreement = filled(DataType::Float64, actual.shape(), 0);
  std::ranges::transform(strings_of(actual), strings_of(expected), agreement.data<double>(), std::equal_to{});
  return {agreement, filled(DataType::Float64, expected.shape(), 1)};
}

}  // namespace
namespace {

double step_of(const Tensor& tensor) {
  const Quantization* quantization = tensor.type().quantization();
  return quantization ? std::ranges::max(quantization->scales) : 0;
}

double distance(double actual, double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  return std::isfinite(actual) && std::isfinite(expected) ? std::abs(actual - expected) : INFINITY;
}

double share(double part, double whole) { return part > 0 ? part / whole : 0; }

}  // namespace

void Difference::add(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) {
    largest_ = squares_ = INFINITY;
    return;
  }
  step_ = std::max(step_of(actual), step_of(expected));
  if (expected.type() == DataType::Sequence) fail("sequences cannot be compared");
  const auto [got, wanted] = as_numbers(actual, expected);
  const double* other = got.data<double>();
  for (const double number : std::span(wanted.data<double>(), wanted.size())) {
    const double apart = distance(*other++, number);
    largest_ = std::max(largest_, apart);
    squares_ += apart * apart;
    if (!std::isfinite(number)) continue;
    magnitude_ = std::max(magnitude_, std::abs(number));
    expected_squares_ += number * number;
  }
}

double Difference::error() const {
  // Dequantising rounds, so one step may come out as a little more.
  return share(largest_ - step_ * 1.001, magnitude_);
}

double Difference::rms_error() const { return std::sqrt(share(squares_, expected_squares_)); }

}  // namespace ferrule::cli
