#include "ferrule/ops/signal.h"

#include <complex>
#include <numbers>

#include "support/graphs.h"

namespace ferrule::testing {
namespace {

Tensor transform(const Dft& op, const Tensor& x, int64_t length) {
  return evaluate_op(op, {x, int64s({}, {length})})[0];
}

/// The defining sum, for x [count, 2].
Tensor direct_transform(const Tensor& x, int64_t length) {
  const Reals parts = reals(x);
  Reals spectrum;
  for (int64_t k = 0; k < length; ++k) {
    std::complex<double> sum;
    for (int64_t j = 0; j < std::min(length, x.shape()[0]); ++j) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(j * k) / static_cast<double>(length);
      sum += std::complex(parts[2 * j], parts[2 * j + 1]) * std::polar(1.0, angle);
    }
    spectrum.insert(spectrum.end(), {sum.real(), sum.imag()});
  }
  return tensor_of_reals(x.type(), {length, 2}, spectrum);
}

TEST(Dft, EqualsTheDefiningSumWhetherItCutsOrPads) {
  Random random(1);
  const Tensor x = random_tensor(random, DataType::Float64, {20, 2});
  for (int64_t length = 1; length <= 70; ++length) {
    EXPECT_TRUE(matches(transform({}, x, length), direct_transform(x, length), 1e-12)) << length;
  }
}

TEST(Dft, InverseRestoresTheSignalAlongAnInnerAxis) {
  Random random(2);
  for (const int64_t length : {1, 2, 7, 12, 16}) {
    for (const bool real : {false, true}) {
      const Tensor x = random_tensor(random, DataType::Float64, {2, length, 3, real ? 1 : 2});
      const Tensor spectrum = transform({.axis = 1, .one_sided = real}, x, length);
      EXPECT_EQ(spectrum.shape()[1], real ? length / 2 + 1 : length);
      EXPECT_TRUE(matches(transform({.axis = 1, .inverse = true, .one_sided = real}, spectrum, length), x, 1e-12));
    }
  }
}

TEST(Dft, HandlesALongPrimeLength) {
  constexpr int64_t kLength = 65521;
  Reals spectrum(2 * kLength);
  spectrum[0] = kLength;
  EXPECT_TRUE(matches(transform({}, filled(DataType::Float32, {kLength, 1}, 1), kLength),
                      floats({kLength, 2}, spectrum), 1e-9));
}

TEST(Dft, RefusesOtherLastAxes) {
  EXPECT_NE(error_of([] { transform({}, floats({1, 3}, {1, 2, 3}), 1); }).find("last axis"), std::string::npos);
}

}  // namespace
}  // namespace ferrule::testing
