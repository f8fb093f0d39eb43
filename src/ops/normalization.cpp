#include "ferrule/ops/normalization.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/define_op.h"
#include "ops/reduction.h"

namespace ferrule {

void Softmax::apply(std::span<double> row) const {
  double largest = -HUGE_VAL;
  for (double& value : row) largest = std::max(largest, value *= beta);
  double sum = 0;
  for (double& value : row) sum += std::exp(value -= largest);
  for (double& value : row) value = log ? value - std::log(sum) : std::exp(value) / sum;
}

void Softmax::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  checked_axis(axis, x.rank());
  require(is_real(x.type), "cannot take the softmax of plain ", x.type);
  in.output(x.type, x.shape);
}

void Softmax::evaluate(const Evaluation& io) const {
  const RowsOver rows(io.input(0).shape(), {axis});
  Reals values = reals(io.input(0).permute(rows.order));
  for (int64_t r = 0; r < rows.count; ++r) apply(std::span(values).subspan(r * rows.length, rows.length));
  store(io.output().permute(rows.order), values);
}

std::optional<Op> Softmax::permuted(const Ints& order) const { return Softmax{order[axis], log, beta}; }

void Normalize::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  check_axes(axes, x.rank());
  require(is_real(x.type), "cannot normalise plain ", x.type);
  for (const size_t k : {1, 2}) {
    if (!in.has(k)) continue;
    require(broadcasts_to(in.input(k).shape, x.shape), k == 1 ? "a scale" : "a bias", " of shape ", in.input(k).shape,
            " does not suit shape ", x.shape);
  }
  in.output(x.type, x.shape);
}

void Normalize::evaluate(const Evaluation& io) const {
  const Shape& shape = io.input(0).shape();
  const RowsOver rows(shape, axes);
  const auto read = [&](size_t k, double absent) {
    return io.has(k) ? reals(io.input(k).broadcast(shape).permute(rows.order)) : Reals(io.output().size(), absent);
  };
  Reals values = read(0, 0);
  const auto length = static_cast<double>(rows.length);
  for (int64_t r = 0; r < rows.count; ++r) {
    const std::span row = std::span(values).subspan(r * rows.length, rows.length);
    const double mean = center ? std::accumulate(row.begin(), row.end(), 0.0) / length : 0;
    double squares = 0;
    for (double& value : row) {
      value -= mean;
      squares += value * value;
    }
    const double deviation = std::sqrt(squares / length + epsilon);
    for (double& value : row) value /= deviation;
  }
  const Reals scale = read(1, 1);
  const Reals bias = read(2, 0);
  for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] * scale[i] + bias[i];
  store(io.output().permute(rows.order), values);
}

FERRULE_DEFINE_OP(Softmax);
FERRULE_DEFINE_OP(Normalize);

}  // namespace ferrule
