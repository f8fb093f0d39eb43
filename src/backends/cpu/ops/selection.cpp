#include "ferrule/ops/selection.h"

#include <bit>
#include <cmath>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "ops/reduction.h"

// Picking elements by their values. Integers with one scale are in the order of their real values, so they are
// compared as they are stored.
namespace ferrule::cpu {
namespace {

using Planner = Step (*)(const Node& node, const Planning& planning);

/// `use` of the type that the node's input is compared as; null if there is none.
template <class Use>
Planner with_compared_type(const Node& node, Use use) {
  if (!is_uniform(node.input(0)->type)) return nullptr;
  switch (node.input(0)->type.data_type()) {
    case DataType::Float16:
    case DataType::Float32: return use(float{});
    case DataType::Bool:
    case DataType::UInt8: return use(uint8_t{});
    case DataType::Int8: return use(int8_t{});
    case DataType::Int16: return use(int16_t{});
    case DataType::Int32: return use(int32_t{});
    case DataType::Int64: return use(int64_t{});
    default: return nullptr;
  }
}

/// The first that wins. NaN always does.
template <bool Largest, class T>
int64_t find_winner(const T* x, int64_t length, int64_t stride) {
  T best = *x;
  int64_t winner = 0;
  if (std::isnan(best)) return 0;
  for (int64_t i = 1; i < length; ++i) {
    const T value = x[i * stride];
    if (Largest ? value <= best : value >= best) continue;
    if (std::isnan(value)) return i;
    best = value;
    winner = i;
  }
  return winner;
}

template <class T>
Step plan_arg_reduce(const Node& node, const Planning& planning) {
  const ArgReduce& op = *node.as<ArgReduce>();
  const AxisSplit split(planning.inputs[0].shape(), op.axis);
  const int threads = useful_threads(planning.threads, static_cast<double>(planning.inputs[0].size()));
  const auto find = op.largest ? find_winner<true, T> : find_winner<false, T>;
  return {[=](const Call& call) {
    const int64_t last = split.length - 1;
    for_each_line(threads, split, [&](int64_t outer, int64_t inner, int /*thread*/) {
      const T* x = call.input<T>() + outer * split.length * split.inner + inner;
      call.output<int64_t>()[outer * split.inner + inner] =
          op.last_of_ties ? last - find(x + last * split.inner, split.length, -split.inner)
                          : find(x, split.length, split.inner);
    });
  }};
}

/// An integer that compares as the element does, with NaN above all numbers.
template <class T>
int64_t sort_key(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    const int32_t magnitude = std::bit_cast<int32_t>(value) & INT32_MAX;
    return std::isnan(value) ? INT32_MAX : std::signbit(value) ? -magnitude : magnitude;
  } else {
    return value;
  }
}

/// A key and a position. The least come first in a result.
using Entry = std::pair<int64_t, int64_t>;

/// Moves the `k` least to the front, and returns the greatest of their keys.
int64_t keep_least(std::span<Entry> entries, int64_t k) {
  std::nth_element(entries.begin(), entries.begin() + k - 1, entries.end());
  return entries[k - 1].first;
}

/// Sorts the best `k` into the front of `entries`. Whenever those fill up they are cut down to `k`, the worst of which
/// then turns most later elements away with one comparison.
template <class T>
void find_best(const T* x, const AxisSplit& split, bool largest, int64_t k, std::span<Entry> entries) {
  const int64_t flip = largest ? -1 : 0;
  size_t count = 0;
  int64_t worst = INT64_MAX;
  for (int64_t i = 0; i < split.length; ++i) {
    const int64_t key = sort_key(x[i * split.inner]) ^ flip;
    if (key >= worst && i >= k) continue;
    entries[count++] = {key, i};
    if (count < entries.size()) continue;
    worst = keep_least(entries, k);
    count = k;
  }
  keep_least(entries.first(count), k);
  std::sort(entries.begin(), entries.begin() + k);
}

template <class T>
Step plan_top_k(const Node& node, const Planning& planning) {
  const TopK& op = *node.as<TopK>();
  const AxisSplit split(planning.inputs[0].shape(), op.axis);
  const int64_t k = planning.outputs[0].shape()[op.axis];
  const int64_t room = std::min(2 * k + 16, split.length + 1);
  const int threads = useful_threads(planning.threads, 3 * static_cast<double>(planning.inputs[0].size()));
  auto run = [=](const Call& call) {
    for_each_line(threads, split, [&](int64_t outer, int64_t inner, int thread) {
      const std::span entries(reinterpret_cast<Entry*>(call.scratch) + thread * room, room);
      const T* x = call.input<T>() + outer * split.length * split.inner + inner;
      find_best(x, split, op.largest, k, entries);
      for (int64_t i = 0; i < k; ++i) {
        const int64_t place = (outer * k + i) * split.inner + inner;
        call.output<T>()[place] = x[entries[i].second * split.inner];
        call.output<int64_t>(1)[place] = entries[i].second;
      }
    });
  };
  return {std::move(run), static_cast<size_t>(threads * room * sizeof(Entry))};
}

template <class T>
Step plan_non_zero(const Node& /*node*/, const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  return {[shape = x.shape(), size = x.size(), zero = static_cast<T>(zero_point_of(x.type()))](const Call& call) {
    auto* out = call.output<int64_t>();
    int64_t count = 0;
    Walk walk(shape, 0);
    for (int64_t i = 0; i < size; ++i, walk.next()) {
      if (call.input<T>()[i] == zero) continue;
      out = std::copy(walk.index().begin(), walk.index().end(), out);
      ++count;
    }
    std::fill_n(out, (size - count) * shape.size(), 0);
    *call.output<int64_t>(1) = count;
  }};
}

/// Null if there is none.
Planner planner_of(const Node& node) {
  if (node.output()->type != (node.as<TopK>() ? node.input(0)->type : DataType::Int64)) return nullptr;
  if (node.outputs.back()->type != DataType::Int64) return nullptr;
  return with_compared_type(node, [&]<class T>(T /*type*/) {
    return node.as<TopK>() ? plan_top_k<T> : node.as<NonZero>() ? plan_non_zero<T> : plan_arg_reduce<T>;
  });
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  for (const Value* output : node.outputs) draft.write(output);
  draft.compiled.plan = [&node, plan = planner_of(node)](const Planning& planning) { return plan(node, planning); };
  if (node.input(0)->type == DataType::Float16) convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) {
  return planner_of(node) ? "" : text("it has no kernel from ", node.input(0)->type, " to ", node.output()->type);
}

constexpr Operator kOperators[] = {
    {"ArgReduce", refusal, compile}, {"TopK", refusal, compile}, {"NonZero", refusal, compile}};

}  // namespace

Operators selection_operators() { return kOperators; }

}  // namespace ferrule::cpu
