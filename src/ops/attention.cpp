#include "ferrule/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "ferrule/ops/normalization.h"
#include "graph/define_op.h"
#include "ops/product.h"

namespace ferrule {
namespace {

enum : size_t { kQueries, kKeys, kValues, kMask };

void check_real_inputs(const Inference& in) {
  for (size_t k = 0; k < in.input_count(); ++k) {
    require(is_real(in.input(k).type), "input ", k, " must hold real numbers, not ", in.input(k).type);
  }
}

}  // namespace

void Attention::infer(Inference& in) const {
  check_real_inputs(in);
  const Dims& q = in.input(kQueries).shape;
  const Dims& k = in.input(kKeys).shape;
  const Dims& v = in.input(kValues).shape;
  require(q.size() == 4 && k.size() == 4 && v.size() == 4 && !conflict(q[0], k[0]) && !conflict(q[0], v[0]) &&
              !conflict(k[1], v[1]) && !conflict(k[2], v[2]) && !conflict(q[3], k[3]),
          "queries ", q, ", keys ", k, " and values ", v, " do not suit each other");
  require(!q[1].known() || !k[1].known() || (k[1] != 0 && q[1].number() % k[1].number() == 0), q[1],
          " heads cannot share ", k[1], " key-value heads");
  if (in.has(kMask)) {
    const Dims scores{q[0], q[1], q[2], k[2]};
    require(broadcasts_to(in.input(kMask).shape, scores), "a mask of shape ", in.input(kMask).shape,
            " does not broadcast to ", scores);
  }
  in.output(in.input(kQueries).type, {q[0], q[1], q[2], v[3]});
}

void Attention::evaluate(const Evaluation& io) const {
  const Shape& shape = io.input(kQueries).shape();
  const int64_t heads = shape[1];
  const int64_t queries = shape[2];
  const int64_t depth = shape[3];
  const int64_t sharing = heads / io.input(kKeys).shape()[1];
  const int64_t keys = io.input(kKeys).shape()[2];
  const int64_t value_depth = io.output().shape()[3];
  spend_folding(static_cast<double>(io.input(kQueries).size() + io.output().size()) * static_cast<double>(keys));
  const Reals q = reals(io.input(kQueries));
  const Reals k = reals(io.input(kKeys));
  const Reals v = reals(io.input(kValues).permute(Ints{0, 1, 3, 2}));
  const Tensor mask =
      (io.has(kMask) ? io.input(kMask) : filled(DataType::Float32, {}, 0)).broadcast({shape[0], heads, queries, keys});

  Reals results(io.output().size());
  for (int64_t head = 0; head < shape[0] * heads; ++head) {
    const double* head_keys = k.data() + head / sharing * keys * depth;
    const double* head_values = v.data() + head / sharing * keys * value_depth;
    const Tensor head_mask = mask.slice(0, head / heads, 1).slice(1, head % heads, 1);
    for (int64_t i = 0; i < queries; ++i) {
      const int64_t query = head * queries + i;
      Reals row = reals(head_mask.slice(2, i, 1));
      for (int64_t j = 0; j < keys; ++j) {
        const bool hidden = causal && j > i + keys - queries;
        row[j] = hidden ? -HUGE_VAL : row[j] + scale * dot(q.data() + query * depth, head_keys + j * depth, depth);
      }
      if (zero_masked_rows && std::count(row.begin(), row.end(), -HUGE_VAL) == keys) continue;
      Softmax{}.apply(row);
      for (int64_t d = 0; d < value_depth; ++d) {
        results[query * value_depth + d] = dot(row.data(), head_values + d * keys, keys);
      }
    }
  }
  store(io.output(), results);
}

void Rotary::infer(Inference& in) const {
  check_real_inputs(in);
  const Dims& x = in.input(0).shape;
  const Dims& cos = in.input(1).shape;
  const Dims& sin = in.input(2).shape;
  require(!x.empty() && !cos.empty() && !sin.empty(), "a rotation does not take scalars");
  Dims angles = x;
  angles.back() = cos.back();
  const Dim spare = x.back() - cos.back() * 2;
  require(broadcasts_to(cos, angles) && broadcasts_to(sin, angles) && !conflict(cos.back(), sin.back()) &&
              (!spare.known() || spare.number() >= 0),
          "cosines ", cos, " and sines ", sin, " do not suit shape ", x);
  in.output(in.input(0).type, x);
}

void Rotary::evaluate(const Evaluation& io) const {
  Shape angles = io.input(0).shape();
  const int64_t depth = angles.back();
  const int64_t pairs = angles.back() = io.input(1).shape().back();
  const Reals cos = reals(io.input(1).broadcast(angles));
  const Reals sin = reals(io.input(2).broadcast(angles));
  Reals values = reals(io.input(0));
  for (int64_t angle = 0; angle < std::ssize(cos); ++angle) {
    double* row = values.data() + angle / pairs * depth;
    const int64_t i = angle % pairs;
    double& a = row[interleaved ? 2 * i : i];
    double& b = row[interleaved ? 2 * i + 1 : i + pairs];
    std::tie(a, b) = std::pair(a * cos[angle] - b * sin[angle], a * sin[angle] + b * cos[angle]);
  }
  store(io.output(), values);
}

FERRULE_DEFINE_OP(Attention);
FERRULE_DEFINE_OP(Rotary);

}  // namespace ferrule
