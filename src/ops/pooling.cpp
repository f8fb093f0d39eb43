#include "ops/pooling.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "graph/define_op.h"

namespace ferrule {
namespace {

/// A tap takes as long as this many of a product's multiplications.
constexpr double kTapCost = 8;

}  // namespace

Dims pool_shape(const Pool& pool, Dims input) {
  for (size_t a = 0; a < pool.kernel.size(); ++a)
    input[a + 1] = pool.window.output_size(a, input[a + 1], pool.kernel[a]);
  return input;
}

WindowAxes pool_axes(const Pool& pool, const Shape& input) {
  WindowAxes axes;
  for (size_t a = 0; a < pool.kernel.size(); ++a) axes.push_back(pool.window.along(a, input[a + 1], pool.kernel[a]));
  return axes;
}

bool always_meets_input(const Pool& pool) {
  for (size_t a = 0; a < pool.kernel.size(); ++a) {
    const int64_t widest = std::max(pool.window.pad_begin(a), pool.window.pad_end(a));
    if (pool.window.dilation(a) != 1 || widest >= pool.kernel[a]) return false;
  }
  return true;
}

double counted_taps(const WindowAxes& axes, const Shape& place, bool count_padding) {
  double count = 1;
  for (size_t a = 0; a < axes.size(); ++a) {
    const WindowAxis& axis = axes[a];
    const int64_t begin = count_padding ? -axis.pad_begin : 0;
    const int64_t end = axis.input + (count_padding ? axis.pad_end : 0);
    count *= static_cast<double>(axis.taps_within(place[a], begin, end).count);
  }
  return std::max(count, 1.0);
}

void Pool::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  require(x.rank() == kernel.size() + 2, "a kernel of ", kernel, " does not suit shape ", x.shape);
  require(kind == PoolKind::Max || is_real(x.type), "cannot average plain ", x.type);
  window.check(kernel.size());
  in.output(x.type, pool_shape(*this, x.shape));
}

void Pool::evaluate(const Evaluation& io) const {
  const Shape& input = io.input(0).shape();
  const WindowAxes axes = pool_axes(*this, input);
  const int64_t channels = input.back();
  const bool averages = kind == PoolKind::Average;
  auto taps = static_cast<double>(io.output().size());
  for (const WindowAxis& axis : axes) taps *= static_cast<double>(std::min(axis.kernel, axis.input));
  spend_folding(taps * kTapCost);

  const Reals x = reals(io.input(0));
  Reals results(io.output().size(), averages ? 0.0 : -HUGE_VAL);
  double* out = results.data();
  for (int64_t n = 0; n < input[0]; ++n) {
    const double* image = x.data() + n * product(input, 1, input.size());
    for_each_place(axes, [&](const Shape& place) {
      for_each_tap(axes, place, [&](int64_t /*tap*/, int64_t pixel) {
        io.may_stop_after(channels);
        for (int64_t c = 0; c < channels; ++c) {
          const double value = image[pixel * channels + c];
          if (averages) {
            out[c] += value;
          } else if (value > out[c] || std::isnan(value)) {
            out[c] = value;
          }
        }
      });
      const double divisor = averages ? counted_taps(axes, place, count_padding) : 1;
      for (int64_t c = 0; c < channels; ++c) *out++ /= divisor;
    });
  }
  store(io.output(), results);
}

FERRULE_DEFINE_OP(Pool);

}  // namespace ferrule
