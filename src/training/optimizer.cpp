#include "training/optimizer.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/thread_pool.h"

namespace ferrule::training {
namespace {

/// Enough elements to repay handing them to a thread.
constexpr int64_t kPiece = 1 << 15;

Tensor zeros(const Shape& shape) {
  Tensor tensor(DataType::Float32, shape);
  std::fill_n(tensor.data<float>(), tensor.size(), 0);
  return tensor;
}

void descend(const Parameter& parameter, int64_t begin, int64_t end, const TrainingOptions& options) {
  const float rate = options.learning_rate;
  const float decay = options.weight_decay;
  const float keep = options.momentum;
  float* w = parameter.value.data<float>();
  const float* g = parameter.gradient.data<float>();
  if (!parameter.momentum) {
    for (int64_t i = begin; i < end; ++i) w[i] -= rate * (g[i] + decay * w[i]);
    return;
  }
  float* m = parameter.momentum.data<float>();
  for (int64_t i = begin; i < end; ++i) {
    m[i] = keep * m[i] + (g[i] + decay * w[i]);
    w[i] -= rate * m[i];
  }
}

void adam(const Parameter& parameter, int64_t begin, int64_t end, const TrainingOptions& options, int64_t step) {
  const float first = options.momentum;
  const float second = options.variance_momentum;
  const float epsilon = options.epsilon;
  const float shrink = 1 - options.learning_rate * options.weight_decay;
  // The means start at zero, so the early ones fall short by these factors.
  const auto rate = static_cast<float>(options.learning_rate / (1 - std::pow(first, step)));
  const auto stretch = static_cast<float>(1 / (1 - std::pow(second, step)));
  float* w = parameter.value.data<float>();
  float* m = parameter.momentum.data<float>();
  float* v = parameter.variance.data<float>();
  const float* g = parameter.gradient.data<float>();
  for (int64_t i = begin; i < end; ++i) {
    m[i] = first * m[i] + (1 - first) * g[i];
    v[i] = second * v[i] + (1 - second) * g[i] * g[i];
    w[i] = shrink * w[i] - rate * m[i] / (std::sqrt(v[i] * stretch) + epsilon);
  }
}

}  // namespace

Parameter::Parameter(const Tensor& initial, const TrainingOptions& options)
    : value(DataType::Float32, initial.shape()), gradient(zeros(initial.shape())) {
  copy(initial, value);
  if (options.optimizer == Optimizer::AdamW || options.momentum != 0) momentum = zeros(value.shape());
  if (options.optimizer == Optimizer::AdamW) variance = zeros(value.shape());
}

void check_optimizer(const TrainingOptions& options) {
  const auto check = [](std::string_view name, float number, float limit) {
    require(number >= 0 && number < limit, "the ", name, " must be at least 0 and ", limit == 1 ? "below 1" : "finite",
            ", not ", number);
  };
  check("learning rate", options.learning_rate, HUGE_VALF);
  check("weight decay", options.weight_decay, HUGE_VALF);
  check("momentum", options.momentum, 1);
  check("variance momentum", options.variance_momentum, 1);
  require(options.epsilon > 0, "epsilon must be positive, not ", options.epsilon);
}

void update(std::span<const Parameter> parameters, const TrainingOptions& options, int64_t step, int threads) {
  for (const Parameter& parameter : parameters) {
    const int64_t size = parameter.value.size();
    parallel_for(threads, (size + kPiece - 1) / kPiece, [&](int64_t piece, int /*thread*/) {
      const int64_t begin = piece * kPiece;
      const int64_t end = std::min(begin + kPiece, size);
      options.optimizer == Optimizer::Sgd ? descend(parameter, begin, end, options)
                                          : adam(parameter, begin, end, options, step);
    });
  }
}

void accumulate(const Tensor& sum, bool keep, float share, const Tensor& part) {
  float* out = sum.data<float>();
  const float* in = part.data<float>();
  for (int64_t i = 0, size = sum.size(); i < size; ++i) out[i] = (keep ? out[i] : 0) + share * in[i];
}

}  // namespace ferrule::training
