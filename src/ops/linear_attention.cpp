#include "ops/linear_attention.h"

#include <algorithm>

#include "base/budget.h"
#include "graph/define_op.h"

namespace ferrule {

void LinearAttention::infer(Inference& in) const {
  for (size_t k = kQueries; k <= kRate; ++k) {
    if (k > kState && !in.has(k)) continue;
    require(in.input(k).type == DataType::Float32 && in.input(k).rank() == 4, "input ", k,
            " must be float32, with 4 axes");
  }
  const Dims& q = in.input(kQueries).shape;
  const Dims& v = in.input(kValues).shape;
  const auto check = [&](Input k, const Dims& wanted) {
    require(std::ranges::equal(in.input(k).shape, wanted, [](Dim a, Dim b) { return !conflict(a, b); }), "input ",
            static_cast<size_t>(k), " has shape ", in.input(k).shape, ", not ", wanted);
  };
  check(kValues, {q[0], v[1], q[2], v[3]});
  check(kKeys, {q[0], v[1], q[2], q[3]});
  check(kState, {q[0], v[1], q[3], v[3]});
  if (in.has(kDecay)) check(kDecay, {q[0], v[1], q[2], in.input(kDecay).shape[3] == 1 ? 1 : q[3]});
  if (in.has(kRate)) check(kRate, {q[0], v[1], q[2], 1});
  require(v[1].number() > 0 && q[1].number() % v[1].number() == 0, q[1], " heads cannot share ", v[1], " states");
  in.output(DataType::Float32, {q[0], q[1], q[2], v[3]});
  in.output(DataType::Float32, {q[0], v[1], q[3], v[3]});
}

void LinearAttention::evaluate(const Evaluation& io) const {
  const Shape& shape = io.input(kKeys).shape();
  const int64_t tokens = shape[2];
  const int64_t rows = shape[3];
  const int64_t columns = io.input(kValues).shape()[3];
  const int64_t group = io.input(kQueries).shape()[1] / shape[1];
  spend_folding(static_cast<double>(io.output().size()) * static_cast<double>(rows));
  const Reals queries = reals(io.input(kQueries));
  const Reals keys = reals(io.input(kKeys));
  const Reals values = reals(io.input(kValues));
  const Reals decays = io.has(kDecay) ? reals(io.input(kDecay).broadcast(shape)) : Reals(keys.size(), 1);
  const Reals rates = io.has(kRate) ? reals(io.input(kRate)) : Reals();
  Reals states = reals(io.input(kState));
  Reals results(io.output().size());
  for (int64_t step = 0; step < shape[0] * shape[1] * tokens; ++step) {
    io.may_stop_after(rows * columns);
    const int64_t head = step / tokens;
    const double* key = keys.data() + step * rows;
    for (int64_t c = 0; c < columns; ++c) {
      const auto state = [&](int64_t r) -> double& { return states[(head * rows + r) * columns + c]; };
      double recalled = 0;
      for (int64_t r = 0; r < rows; ++r) recalled += key[r] * (state(r) *= decays[step * rows + r]);
      const double value = values[step * columns + c];
      const double change = rates.empty() ? value : rates[step] * (value - recalled);
      for (int64_t r = 0; r < rows; ++r) state(r) += key[r] * change;
      for (int64_t g = 0; g < group; ++g) {
        const int64_t row = (head * group + g) * tokens + step % tokens;
        for (int64_t r = 0; r < rows; ++r) results[row * columns + c] += queries[row * rows + r] * state(r);
      }
    }
  }
  store(io.output(0), results);
  store(io.output(1), states);
}

FERRULE_DEFINE_OP(LinearAttention);

}  // namespace ferrule
