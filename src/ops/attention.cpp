#include "ops/attention.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/budget.h"
#include "ferrule/ops/normalization.h"
#include "graph/define_op.h"
#include "ops/product.h"

namespace ferrule {
namespace {

using enum Attention::Input;

void check_real_inputs(const Inference& in, std::initializer_list<size_t> indices) {
  for (const size_t k : indices) {
    if (in.has(k)) require(is_real(in.input(k).type), "input ", k, " must hold real numbers, not ", in.input(k).type);
  }
}

void check_vector(const Inference& in, size_t index, Dim size, std::string_view what) {
  if (!in.has(index)) return;
  const Dims& shape = in.input(index).shape;
  require(shape.size() == 1 && broadcasts_to(shape, {size}), what, " have shape ", shape, ", not ", Dims{size});
}

/// [batch, heads, queries, keys]
Dims shape_of_scores(const Attention& op, const Inference& in) {
  const Dims& q = in.input(kQueries).shape;
  Dims scores{q[0], q[1], q[2], in.input(kValues).shape[2]};
  if (!op.broadcasts_queries) return scores;
  for (const size_t k : {kKeys, kValues}) {
    const Dims& own = in.input(k).shape;
    // More heads than the keys have are shared, not broadcast.
    const bool may_be_one_head = q[1] == 1 || (!q[1].known() && !own[1].known());
    scores = broadcast(scores, {own[0], may_be_one_head ? own[1] : 1, 1, 1});
  }
  for (const size_t k : {kBias, kVisible}) {
    if (!in.has(k) || in.input(k).rank() == 0) continue;
    Dims own = in.input(k).shape;
    own.back() = 1;
    scores = broadcast(scores, own);
  }
  return scores;
}

/// One head of an operand, which has as many as the result, or fewer that are shared.
Tensor head_of(const Tensor& operand, const Shape& result, int64_t batch, int64_t head) {
  const Shape& shape = operand.shape();
  return operand.slice(0, batch % shape[0], 1).slice(1, head / (result[1] / shape[1]), 1);
}

/// Turns one query's scores into its weights.
void weigh(const Attention& op, Reals& scores, std::optional<double> sink) {
  const size_t keys = scores.size();
  if (sink) scores.push_back(*sink);
  const bool sees_none = std::ranges::count(scores, -HUGE_VAL) == std::ssize(scores);
  if (!scores.empty()) Softmax{}.apply(scores);
  scores.resize(keys);
  for (double& weight : scores) {
    if ((op.zero_masked_rows && sees_none) || (op.zero_nan_weights && std::isnan(weight))) weight = 0;
  }
}

}  // namespace

void Attention::infer(Inference& in) const {
  check_real_inputs(in, {kQueries, kKeys, kValues, kBias, kSinks});
  const Dims& q = in.input(kQueries).shape;
  const Dims& k = in.input(kKeys).shape;
  const Dims& v = in.input(kValues).shape;
  const auto check_operands = [&](bool suit) {
    require(suit, "queries ", q, ", keys ", k, " and values ", v, " do not suit each other");
  };
  check_operands(q.size() == 4 && k.size() == 4 && v.size() == 4 && !conflict(q[3], k[3]));
  const Dims scores = shape_of_scores(*this, in);
  check_operands(scores.size() == 4 && broadcasts_to({k[0]}, {scores[0]}) && broadcasts_to({v[0]}, {scores[0]}) &&
                 (!conflict(k[2], v[2]) || (broadcasts_queries && k[2] == 1)));
  for (const Dim shared : {k[1], v[1]}) {
    const Dim heads = scores[1];
    require(
        !heads.known() || !shared.known() || heads == shared || (shared != 0 && heads.number() % shared.number() == 0),
        heads, " heads cannot share ", shared, " key-value heads");
  }
  for (const size_t mask : {kBias, kVisible}) {
    if (!in.has(mask)) continue;
    const Dims& shape = in.input(mask).shape;
    require(broadcasts_to(shape, scores), "a mask of shape ", shape, " does not broadcast to ", scores);
  }
  require(!in.has(kVisible) || in.input(kVisible).type == DataType::Bool, "the mask of visible keys must be bool");
  for (const size_t counts : {kLengths, kPositions}) {
    require(!in.has(counts) || in.input(counts).type == DataType::Int64, "input ", counts, " must be int64");
  }
  check_vector(in, kLengths, scores[0], "the lengths");
  check_vector(in, kPositions, scores[0], "the positions");
  check_vector(in, kSinks, scores[1], "the sinks");
  in.output(in.input(kQueries).type, {scores[0], scores[1], scores[2], v[3]});
}

void Attention::evaluate(const Evaluation& io) const {
  const Shape& shape = io.output().shape();
  const int64_t queries = shape[2];
  const int64_t value_depth = shape[3];
  const int64_t depth = io.input(kQueries).shape()[3];
  const int64_t keys = io.input(kValues).shape()[2];
  const Shape scores_shape{shape[0], shape[1], queries, keys};
  spend_folding(static_cast<double>(element_count(scores_shape)) * static_cast<double>(depth + value_depth));
  const auto mask_or = [&](Input k, DataType type, double absent) {
    return (io.has(k) ? io.input(k) : filled(type, {}, absent)).broadcast(scores_shape);
  };
  const Tensor bias = mask_or(kBias, DataType::Float32, 0);
  const Tensor visible = mask_or(kVisible, DataType::Bool, 1);
  const Ints lengths = io.has(kLengths) ? integers(io.input(kLengths)) : Ints();
  const Ints positions = io.has(kPositions) ? integers(io.input(kPositions)) : Ints();
  const Reals sinks = io.has(kSinks) ? reals(io.input(kSinks)) : Reals();
  const auto entry = [](const auto& list, int64_t index) {
    return list.empty() ? nullptr : &list[index % list.size()];
  };
  // Masks rely on float32's rounding: -1e9 swamps a score, and twice the lowest number is minus infinity.
  const bool is_double = io.output().type() == DataType::Float64;
  const auto rounded = [&](double x) { return is_double ? x : static_cast<float>(x); };

  Reals results(io.output().size());
  double* out = results.data();
  for_each_index({shape[0], shape[1]}, [&](const Shape& index) {
    const auto own = [&](const Tensor& operand) { return head_of(operand, shape, index[0], index[1]); };
    const Reals q = reals(own(io.input(kQueries)).broadcast({1, 1, queries, depth}));
    const Reals k = reals(own(io.input(kKeys)).broadcast({1, 1, keys, depth}));
    const Reals v = reals(own(io.input(kValues)));
    const KeyBand band(*this, queries, keys, entry(lengths, index[0]), entry(positions, index[0]));
    const double* sink = entry(sinks, index[1]);
    for (int64_t i = 0; i < queries; ++i, out += value_depth) {
      io.may_stop_after(keys * (depth + value_depth));
      const Ints flags = integers(own(visible).slice(2, i, 1));
      const auto sees = [&](int64_t j) { return flags[j] && j >= band.begin(i) && j < band.end(i); };
      Reals row = reals(own(bias).slice(2, i, 1));
      row.resize(band.length());
      for (int64_t j = 0; j < band.length(); ++j) {
        double score = hidden_score;
        if (sees(j)) {
          score = scale * dot(q.data() + i * depth, k.data() + j * depth, depth);
          if (softcap != 0) score = softcap * std::tanh(score / softcap);
        }
        row[j] = sees(j) || std::isfinite(hidden_score) ? rounded(score + row[j]) : score;
      }
      weigh(*this, row, sink ? std::optional(*sink) : std::nullopt);
      for (int64_t j = 0; j < band.length(); ++j) {
        if (!sees(j) && rounded(row[j]) == 0) continue;
        for (int64_t d = 0; d < value_depth; ++d) out[d] += row[j] * v[j * value_depth + d];
      }
    }
  });
  store(io.output(), results);
}

void UpdateCache::infer(Inference& in) const {
  const TensorInfo& cache = in.input(kCache);
  if (cache.type != DataType::Int8 || in.input(kUpdate).type != cache.type) check_real_inputs(in, {kCache, kUpdate});
  Dims shape = in.input(kUpdate).shape;
  const auto agree = [&](size_t axis) { return !conflict(shape[axis], cache.shape[axis]); };
  require(shape.size() == 4 && cache.rank() == 4 && agree(0) && agree(1) && agree(3), "rows of shape ", shape,
          " do not suit a cache of shape ", cache.shape);
  require(in.input(kStarts).type == DataType::Int64, "the starts must be int64");
  check_vector(in, kStarts, shape[0], "the starts");
  require(!in.has(kInUse) || in.input(kInUse).type == DataType::Int64, "the count of rows in use must be int64");
  check_vector(in, kInUse, 1, "the rows in use");
  shape[2] = cache.shape[2];
  if (in.has(kRoom)) {
    const std::vector<Dim> room = in.sizes(kRoom);
    require(room.size() == 1, "the room must be one number, not ", room);
    shape[2] = shape[2].known() && room[0].known() ? std::max(shape[2].number(), room[0].number()) : Dim::fresh();
  }
  in.output(uniform_or_float(cache.type), shape);
}

void UpdateCache::evaluate(const Evaluation& io) const {
  const Tensor& out = io.output();
  const Tensor& update = io.input(kUpdate);
  const int64_t room = out.shape()[2];
  const int64_t kept = io.input(kCache).shape()[2];
  const int64_t rows = update.shape()[2];
  const auto put = [](const Tensor& from, const Tensor& to) { store(to, reals(from)); };
  put(io.input(kCache), out.slice(2, 0, kept));
  const Tensor padding = out.slice(2, kept, room - kept);
  store(padding, Reals(padding.size()));
  const Ints starts = integers(io.input(kStarts));
  const int64_t in_use = io.has(kInUse) ? std::min(integers(io.input(kInUse))[0], room) : room;
  for (int64_t b = 0; b < out.shape()[0] && rows > 0; ++b) {
    put(update.slice(0, b, 1),
        out.slice(0, b, 1).slice(2, checked_start(starts[b % starts.size()], rows, in_use), rows));
  }
}

void Rotary::infer(Inference& in) const {
  check_real_inputs(in, {0, 1, 2});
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
FERRULE_DEFINE_OP(UpdateCache);
FERRULE_DEFINE_OP(Rotary);

}  // namespace ferrule
