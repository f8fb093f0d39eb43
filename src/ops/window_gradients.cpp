#include "ops/window_gradients.h"

#include "graph/define_op.h"
#include "ops/operands.h"

namespace ferrule {

void WeightGradient::infer(Inference& in) const {
  const size_t rank = kernel.size() + 2;
  const TensorInfo& x = real_input(in, 0, "the input", rank);
  const Dims& dy = real_input(in, 1, "the gradient", rank).shape;
  window.check(kernel.size());
  require(!conflict(x.shape[0], dy[0]) && groups > 0 && !conflict(x.shape.back() / groups * groups, x.shape.back()) &&
              !conflict(dy.back() / groups * groups, dy.back()),
          "shapes ", x.shape, " and ", dy, " are not those of a convolution in ", groups, " groups");
  Dims shape(kernel);
  shape.insert(0, dy.back());
  shape.push_back(x.shape.back() / groups);
  in.output(x.type, shape);
}

WindowAxes WeightGradient::axes(const Shape& input, const Shape& output) const {
  WindowAxes all;
  for (size_t a = 0; a < kernel.size(); ++a) {
    all.push_back(window.along(a, input[a + 1], kernel[a]));
    all.back().output = output[a + 1];
  }
  return all;
}

void WeightGradient::evaluate(const Evaluation& io) const {
  const Shape& input = io.input(0).shape();
  const Shape& output = io.input(1).shape();
  const WindowAxes ways = axes(input, output);
  const int64_t group_inputs = input.back() / groups;
  const int64_t group_outputs = output.back() / groups;
  const int64_t depth = io.output().size() / output.back();
  const Reals x = reals(io.input(0));
  const Reals gradients = reals(io.input(1));
  Reals sums(io.output().size());
  const double* dy = gradients.data();
  for (int64_t n = 0; n < input[0]; ++n) {
    const double* image = x.data() + n * product(input, 1, input.size());
    for_each_place(ways, [&](const Shape& place) {
      for_each_tap(ways, place, [&](int64_t tap, int64_t pixel) {
        for (int64_t c = 0; c < output.back(); ++c) {
          const double* seen = image + pixel * input.back() + c / group_outputs * group_inputs;
          for (int64_t i = 0; i < group_inputs; ++i) sums[c * depth + tap * group_inputs + i] += dy[c] * seen[i];
        }
      });
      dy += output.back();
      io.may_stop_after(output.back() * depth);
    });
  }
  store(io.output(), sums);
}

void PoolGradient::infer(Inference& in) const {
  const TensorInfo& x = real_input(in, 0, "the input", pool.kernel.size() + 2);
  const Dims pooled = pool_shape(pool, x.shape);
  check_shape(in, 1, "the output", pooled);
  require(!shapes_conflict(in.input(2).shape, pooled), "the gradient must have shape ", pooled);
  in.output(x.type, x.shape);
}

void PoolGradient::evaluate(const Evaluation& io) const {
  const Shape& input = io.input(0).shape();
  const Reals x = reals(io.input(0));
  const Reals y = reals(io.input(1));
  const Reals dy = reals(io.input(2));
  Reals share(input.back());
  Reals dx(x.size());
  for (int64_t n = 0; n < input[0]; ++n) {
    const size_t from = n * x.size() / input[0];
    const size_t to = n * y.size() / input[0];
    spread(pool_axes(pool, input), input.back(), &x[from], y.data() + to, dy.data() + to, share.data(), &dx[from]);
  }
  store(io.output(), dx);
}

FERRULE_DEFINE_OP(WeightGradient);
FERRULE_DEFINE_OP(PoolGradient);

}  // namespace ferrule
