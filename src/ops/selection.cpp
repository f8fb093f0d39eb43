#include "ferrule/ops/selection.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/define_op.h"

namespace ferrule {
namespace {

/// Integers that compare as the elements do. They give floats a total order, without which sorting is undefined.
Ints sort_keys(const Tensor& x) {
  if (!is_real(x.type())) {
    Ints keys = integers(x);
    if (x.data_type() == DataType::UInt64) {
      for (int64_t& key : keys) key ^= INT64_MIN;
    }
    return keys;
  }
  Ints keys;
  keys.reserve(x.size());
  for (const double value : reals(x)) {
    const int64_t magnitude = std::bit_cast<int64_t>(std::fabs(value));
    keys.push_back(std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

void store_count(const Tensor& output, int64_t count) { store(output, Ints{count}); }

}  // namespace

void TopK::infer(Inference& in) const {
  const std::vector<Dim> k = in.sizes(1);
  require(k.size() == 1, "k must be one number, not ", k);
  const TensorInfo& x = in.input(0);
  require(is_uniform(x.type), "cannot sort ", x.type);
  Dims shape = x.shape;
  Dim& length = shape[checked_axis(axis, x.rank())];
  require(!k[0].known() || (k[0].number() >= 0 && (!length.known() || k[0].number() <= length.number())),
          "cannot take ", k[0], " of ", length, " elements");
  length = k[0];
  in.output(x.type, shape);
  in.output(DataType::Int64, shape);
}

void TopK::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  const auto [outer, length, inner] = AxisSplit(x.shape(), axis);
  const int64_t k = io.output().shape()[axis];
  const Ints keys = sort_keys(x);
  Ints indices(io.output().size());
  Ints sources(indices.size());
  std::vector<std::pair<int64_t, int64_t>> line(length);
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t i = 0; i < inner; ++i) {
      const int64_t first = o * length * inner + i;
      for (int64_t j = 0; j < length; ++j) line[j] = {largest ? ~keys[first + j * inner] : keys[first + j * inner], j};
      std::partial_sort(line.begin(), line.begin() + k, line.end());
      for (int64_t j = 0; j < k; ++j) {
        indices[(o * k + j) * inner + i] = line[j].second;
        sources[(o * k + j) * inner + i] = first + line[j].second * inner;
      }
    }
  }
  const auto store_picks = [&](const auto& values) {
    std::remove_cvref_t<decltype(values)> picks;
    for (const int64_t source : sources) picks.push_back(values[source]);
    store(io.output(0), picks);
  };
  if (is_real(x.type())) {
    store_picks(reals(x));
  } else {
    store_picks(integers(x));
  }
  store(io.output(1), indices);
}

void NonZero::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  in.output(DataType::Int64, {product(x.shape), static_cast<int64_t>(x.rank())});
  in.output(DataType::Int64, {1});
}

void NonZero::evaluate(const Evaluation& io) const {
  const Reals values = reals(io.input(0));
  Ints indices;
  int64_t position = 0;
  int64_t count = 0;
  for_each_index(io.input(0).shape(), [&](const Shape& index) {
    if (values[position++] == 0) return;
    indices.insert(indices.end(), index.begin(), index.end());
    ++count;
  });
  indices.resize(io.output(0).size());
  store(io.output(0), indices);
  store_count(io.output(1), count);
}

void Unique::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  require(x.rank() > 0, "the input needs at least one axis");
  for (int k = 0; k < 3; ++k) in.output(DataType::Int64, {x.shape[0]});
  in.output(DataType::Int64, {1});
}

void Unique::evaluate(const Evaluation& io) const {
  const AxisSplit split(io.input(0).shape(), 0);
  const Ints keys = sort_keys(io.input(0));
  const auto less = [&](int64_t a, int64_t b) {
    const auto slice = [&](int64_t index) { return keys.begin() + index * split.inner; };
    return std::lexicographical_compare(slice(a), slice(a + 1), slice(b), slice(b + 1));
  };
  Ints order = iota(0, split.length);
  std::stable_sort(order.begin(), order.end(), less);

  Ints firsts;
  Ints first_of(split.length);
  for (const int64_t index : order) {
    if (firsts.empty() || less(firsts.back(), index)) firsts.push_back(index);
    first_of[index] = firsts.back();
  }
  if (!sorted) std::sort(firsts.begin(), firsts.end());

  Ints groups(split.length);
  Ints counts(split.length);
  for (int64_t group = 0; group < std::ssize(firsts); ++group) groups[firsts[group]] = group;
  for (int64_t index = 0; index < split.length; ++index) {
    groups[index] = groups[first_of[index]];
    ++counts[groups[index]];
  }
  store_count(io.output(3), std::ssize(firsts));
  firsts.resize(split.length);
  store(io.output(0), firsts);
  store(io.output(1), groups);
  store(io.output(2), counts);
}

FERRULE_DEFINE_OP(TopK);
FERRULE_DEFINE_OP(NonZero);
FERRULE_DEFINE_OP(Unique);

}  // namespace ferrule
