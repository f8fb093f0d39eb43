#include <cmath>
#include <utility>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "ferrule/ops/reshaping.h"
#include "ops/reduction.h"

// Running sums, ranges, and the reductions that have no vector kernel. Floats add up in double, and integers wrap
// round.
namespace ferrule::cpu {
namespace {

using Planner = Step (*)(const Kernels& kernels, const Node& node, const Planning& planning);

template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

/// Whole rows are added at once, so memory is read in order.
Step plan_running_rows(const Kernels& kernels, const CumSum& op, Number number, const AxisSplit& split, int threads) {
  const int64_t size = size_of(number);
  const int64_t strips =
      std::max(ceil_div(split.inner, kRunningColumns), std::min(ceil_div(threads, split.outer), split.inner));
  const int64_t stride = (op.reverse ? -split.inner : split.inner) * size;
  return {[=, &kernels](const Call& call) {
    for_each_range(threads, split.outer * strips, [&](Range items, int /*thread*/) {
      for (int64_t item = items.begin; item < items.end; ++item) {
        const Range columns = Range{0, split.inner}.part(item % strips, strips);
        const int64_t first =
            ((item / strips * split.length + (op.reverse ? split.length - 1 : 0)) * split.inner + columns.begin) * size;
        kernels.axis.running_sums({number,
                                   {call.input() + first, stride},
                                   split.length,
                                   columns.size(),
                                   op.exclusive,
                                   {call.output() + first, stride}});
      }
    });
  }};
}

template <class T>
Step plan_cum_sum(const Kernels& kernels, const Node& node, const Planning& planning) {
  const CumSum& op = *node.as<CumSum>();
  const AxisSplit split(planning.inputs[0].shape(), op.axis);
  const int threads = useful_threads(planning.threads, static_cast<double>(planning.inputs[0].size()));
  if (sizeof(T) >= 4 && split.inner >= kernels.lanes) {
    const Number number = std::is_integral_v<T> ? (sizeof(T) == 4 ? Number::Int32 : Number::Int64)
                                                : (sizeof(T) == 4 ? Number::Float : Number::Float64);
    return plan_running_rows(kernels, op, number, split, threads);
  }
  return {[=](const Call& call) {
    for_each_line(threads, split, [&](int64_t outer, int64_t inner, int /*thread*/) {
      const int64_t first = (outer * split.length + (op.reverse ? split.length - 1 : 0)) * split.inner + inner;
      const int64_t step = op.reverse ? -split.inner : split.inner;
      const int64_t end = (split.length - (op.exclusive ? 1 : 0)) * step;
      const T* x = call.input<T>() + first;
      T* out = call.output<T>() + first;
      if (op.exclusive) *std::exchange(out, out + step) = 0;
      Total<T> sum = 0;
      for (int64_t at = 0; at != end; at += step) out[at] = static_cast<T>(sum += x[at]);
    });
  }};
}

template <class T>
Step plan_range(const Kernels& /*kernels*/, const Node& /*node*/, const Planning& planning) {
  return {[count = planning.outputs[0].size()](const Call& call) {
    const Total<T> start = *call.input<T>(0);
    const Total<T> step = *call.input<T>(2);
    for (int64_t i = 0; i < count; ++i) call.output<T>()[i] = static_cast<T>(start + static_cast<Total<T>>(i) * step);
  }};
}

/// Some of a tensor's axes, merged where they can be. Strides are in elements.
struct Axes {
  Shape shape;
  Shape strides;
};

/// The elements that are reduced to one.
template <class T>
struct Group {
  const T* first;
  /// All but the last of the reduced axes, which has `length` and `stride`.
  const Shape& lines;
  const Shape& strides;
  int64_t length;
  int64_t size;

  template <class Result, class Combine>
  Result fold(Result result, Combine combine) const {
    const int64_t stride = strides.back();
    Walk walk(lines, 0);
    for (int64_t done = 0; done < size; done += length, walk.next()) {
      const T* line = first + walk.offset(strides);
      for (int64_t i = 0; i < length; ++i) result = combine(result, line[i * stride]);
    }
    return result;
  }
};

template <class T>
T reduce(ReduceKind kind, const Group<T>& group) {
  if (kind == ReduceKind::Product) return static_cast<T>(group.fold(Total<T>{1}, std::multiplies<Total<T>>{}));
  if (kind == ReduceKind::Min)
    return group.fold(*group.first, [](T a, T b) { return std::isnan(b) ? b : std::min(a, b); });
  if (kind == ReduceKind::Sum || kind == ReduceKind::Mean) {
    using Signed = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
    const auto sum = static_cast<Signed>(group.fold(Total<T>{0}, std::plus<Total<T>>{}));
    return static_cast<T>(kind == ReduceKind::Mean ? sum / static_cast<Signed>(group.size) : sum);
  }
  const T largest = group.fold(*group.first, [](T a, T b) { return std::isnan(b) ? b : std::max(a, b); });
  if (kind == ReduceKind::Max || !std::isfinite(largest)) return largest;
  const double sum = group.fold(0.0, [&](double total, T x) { return total + std::exp(x - largest); });
  return static_cast<T>(static_cast<double>(largest) + std::log(sum));
}

template <class T>
Step plan_reduce(const Kernels& /*kernels*/, const Node& node, const Planning& planning) {
  const Reduce& op = *node.as<Reduce>();
  const Tensor& x = planning.inputs[0];
  Axes kept;
  Axes reduced;
  for (int64_t axis = 0; axis < std::ssize(x.shape()); ++axis) {
    Axes& side = contains(op.axes, axis) ? reduced : kept;
    side.shape.push_back(x.shape()[axis]);
    side.strides.push_back(x.strides()[axis]);
  }
  for (Axes* side : {&kept, &reduced}) merge_axes(side->shape, {&side->strides, 1});
  const Shape lines(reduced.shape.begin(), reduced.shape.end() - 1);
  const int threads = useful_threads(planning.threads, 2 * static_cast<double>(x.size()));
  return {
      [=, kind = op.kind, count = element_count(kept.shape), size = element_count(reduced.shape)](const Call& call) {
        for_each_range(threads, count, [&](Range results, int /*thread*/) {
          Walk walk(kept.shape, results.begin);
          for (int64_t i = results.begin; i < results.end; ++i, walk.next()) {
            const T* first = call.input<T>() + walk.offset(kept.strides);
            call.output<T>()[i] = reduce(kind, Group<T>{first, lines, reduced.strides, reduced.shape.back(), size});
          }
        });
      }};
}

template <class T>
Planner planner_for(const Node& node) {
  return node.as<Reduce>() ? plan_reduce<T> : node.as<CumSum>() ? plan_cum_sum<T> : plan_range<T>;
}

/// Null if there is none.
Planner planner_of(const Node& node) {
  const ElementType& type = node.input(0)->type;
  const auto is_kind = [&](ReduceKind kind) { return node.as<Reduce>() && node.as<Reduce>()->kind == kind; };
  if (is_like_floats(type) && is_like_floats(node.output()->type)) {
    const bool has_vector_kernel =
        node.as<Reduce>() && !is_kind(ReduceKind::Product) && !is_kind(ReduceKind::LogSumExp);
    return has_vector_kernel ? nullptr : planner_for<float>(node);
  }
  if (type == DataType::Float64 && type == node.output()->type) return planner_for<double>(node);
  if (type != node.output()->type || is_real(type) || is_kind(ReduceKind::LogSumExp)) return nullptr;
  switch (type.data_type()) {
    case DataType::Bool: return node.as<Reduce>() ? plan_reduce<uint8_t> : nullptr;
    case DataType::UInt8: return planner_for<uint8_t>(node);
    case DataType::Int8: return planner_for<int8_t>(node);
    case DataType::Int32: return planner_for<int32_t>(node);
    case DataType::Int64: return planner_for<int64_t>(node);
    default: return nullptr;
  }
}

void compile(const Node& node, Draft& draft) {
  for (const Value* input : node.inputs) draft.read(input);
  draft.write(node.output());
  draft.compiled.plan = [&node, &kernels = draft.kernels, plan = planner_of(node)](const Planning& planning) {
    return plan(kernels, node, planning);
  };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) {
  return planner_of(node) ? "" : text("it has no kernel from ", node.input(0)->type, " to ", node.output()->type);
}

constexpr Operator kOperators[] = {
    {"CumSum", refusal, compile}, {"Range", refusal, compile}, {"Reduce", refusal, compile}};

}  // namespace

Operators accumulation_operators() { return kOperators; }

}  // namespace ferrule::cpu
