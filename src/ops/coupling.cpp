#include "ops/coupling.h"

#include <cmath>
#include <numeric>

#include "base/budget.h"
#include "ops/operands.h"

namespace ferrule {
namespace {

constexpr int kMostSweeps = 100;

/// Minimises p Q p over the `p` that add up to 1, one element at a time.
void minimize(const Reals& q, std::span<double> p) {
  const auto count = std::ssize(p);
  Reals slopes(count);
  const auto update_slopes = [&] {
    for (int64_t i = 0; i < count; ++i) slopes[i] = std::inner_product(p.begin(), p.end(), &q[i * count], 0.0);
  };
  const auto level = [&] { return std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0); };
  const double tolerance = 0.005 / static_cast<double>(count);
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    update_slopes();
    if (std::ranges::all_of(slopes, [&, mean = level()](double s) { return std::fabs(s - mean) < tolerance; })) return;
    for (int64_t i = 0; i < count; ++i) {
      const double step = (level() - slopes[i]) / q[i * count + i];
      p[i] += step;
      for (int64_t j = 0; j < count; ++j) {
        slopes[j] = (slopes[j] + step * q[i * count + j]) / (1 + step);
        p[j] /= 1 + step;
      }
    }
  }
}

}  // namespace

void CouplePairs::infer(Inference& in) const {
  const TensorInfo& pairs = real_input(in, 0, "the pairs", 2);
  require(classes >= 2 && classes < 1 << 16, "there cannot be ", classes, " classes");
  check_shape(in, 0, "the pairs", {pairs.shape[0], classes * (classes - 1) / 2});
  in.output(pairs.type, {pairs.shape[0], classes});
}

void CouplePairs::evaluate(const Evaluation& io) const {
  spend_folding(static_cast<double>(io.input(0).size()) * kMostSweeps);
  const Reals pairs = reals(io.input(0));
  Reals results(io.output().size(), 1 / static_cast<double>(classes));
  auto pair = pairs.begin();
  for (int64_t first = 0; first < std::ssize(results); first += classes) {
    Reals q(classes * classes);
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        const double wins = std::clamp(*pair++, 1e-7, 1 - 1e-7);
        q[i * classes + i] += (1 - wins) * (1 - wins);
        q[j * classes + j] += wins * wins;
        q[i * classes + j] = q[j * classes + i] = -wins * (1 - wins);
      }
    }
    minimize(q, std::span(results).subspan(first, classes));
    io.may_stop_after(classes * classes * kMostSweeps);
  }
  store(io.output(), results);
}

FERRULE_DEFINE_OP(CouplePairs);

}  // namespace ferrule
