#include "ops/reduction.h"

#include <utility>

#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"

namespace ferrule::cpu {
namespace {

using Place = Sequence::Place;

/// Folds the middle axis of a dense [outer, length, inner] into floats.
Step plan_fold(const Kernels& kernels, Fold fold, bool averages, const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  const AxisSplit split(x.shape(), 1);
  const Coding coding = coding_of(x.type());
  const int64_t size = size_of(x.type());
  const float divisor = averages ? static_cast<float>(split.length) : 1;
  const int threads = useful_threads(planning.threads, static_cast<double>(x.size()) / 8);
  if (split.inner == 1 && size == 4) {
    return {[=, &kernels](const Call& call) {
      for_each_range(threads, split.outer, [&](Range rows, int /*thread*/) {
        kernels.row.fold_rows(fold, {call.input() + rows.begin * split.length * 4, split.length * 4}, rows.size(),
                              split.length, divisor, call.output<float>() + rows.begin);
      });
    }};
  }
  // Threads share one matrix by its rows, as those are what each has just written, and their results are folded again.
  const int64_t strips = std::min(ceil_div(threads, split.outer), split.length);
  auto run = [=, &kernels](const Call& call) {
    float* partial = strips == 1 ? call.output<float>() : floats_at(call.scratch);
    for_each_range(threads, split.outer * strips, [&](Range items, int /*thread*/) {
      for (int64_t item = items.begin; item < items.end; ++item) {
        const Range rows = Range{0, split.length}.part(item % strips, strips);
        const Source first{call.input() + (item / strips * split.length + rows.begin) * split.inner * size,
                           split.inner * size};
        const Coding stored{coding.number, strips == 1 ? coding.scale : 1, coding.zero_point};
        kernels.row.fold_columns(fold, first, stored, rows.size(), split.inner, strips == 1 ? divisor : 1,
                                 partial + item * split.inner);
      }
    });
    for (int64_t o = 0; strips > 1 && o < split.outer; ++o) {
      kernels.row.fold_columns(fold, {bytes_of(partial + o * strips * split.inner), split.inner * 4},
                               {.scale = coding.scale}, strips, split.inner, divisor,
                               call.output<float>() + o * split.inner);
    }
  };
  return {std::move(run), static_cast<size_t>(strips == 1 ? 0 : split.outer * strips * split.inner * 4)};
}

/// The same for the minimum or the maximum of integers, which keep their type.
Step plan_extreme(const ExtremeKernels& extreme, const Planning& planning) {
  const Tensor& x = planning.inputs[0];
  const AxisSplit split(x.shape(), 1);
  const int64_t size = size_of(x.type());
  const int64_t bytes = split.length * split.inner * size;
  const int threads = useful_threads(planning.threads, static_cast<double>(x.byte_size()) / 16);
  return {[=, &extreme](const Call& call) {
    for_each_range(threads, split.outer, [&](Range own, int /*thread*/) {
      if (split.inner == 1)
        return extreme.of_rows({call.input() + own.begin * bytes, bytes}, own.size(), split.length,
                               call.output() + own.begin * size);
      for (int64_t o = own.begin; o < own.end; ++o) {
        extreme.of_columns({call.input() + o * bytes, split.inner * size}, split.length, split.inner,
                           call.output() + o * split.inner * size);
      }
    });
  }};
}

const ExtremeKernels* extreme_for(const Kernels& kernels, const Node& node) {
  const ReduceKind kind = node.as<Reduce>()->kind;
  const ElementType& type = node.input(0)->type;
  const bool fits = (kind == ReduceKind::Min || kind == ReduceKind::Max) && type == node.output()->type;
  return fits ? extreme_kernels(kernels.map, type, kind == ReduceKind::Max) : nullptr;
}

/// Conversions from the input's type to float32, and on to the output's. Each is empty if there is nothing to do.
struct Conversions {
  Chain into;
  Chain out_of;
};

/// Folds each run of neighbouring axes in turn.
Step plan_reduce(const Kernels& kernels, const Node& node, const Conversions& conversions, const Planning& planning) {
  const ReduceKind kind = node.as<Reduce>()->kind;
  const Fold fold = kind == ReduceKind::Min ? Fold::Min : kind == ReduceKind::Max ? Fold::Max : Fold::Sum;
  const ExtremeKernels* extreme = extreme_for(kernels, node);
  const auto plan = [&](const Planning& part) {
    return extreme ? plan_extreme(*extreme, part) : plan_fold(kernels, fold, kind == ReduceKind::Mean, part);
  };
  Sequence sequence(kernels, planning);
  Place values = sequence.input();
  Shape shape = values.view.shape();
  const Shape& result = planning.outputs[0].shape();
  const auto convert = [&](const Chain& chain, const Place& to) {
    sequence.add(chain, {std::exchange(values, to)}, to);
  };
  // Columns of bytes are summed as they are read, if they fill a vector.
  const bool sums_bytes =
      fold == Fold::Sum && is_coded_byte(values.view.type()) && shape != result && result.back() >= kernels.lanes;
  if (!conversions.into.empty() && !sums_bytes) convert(conversions.into, sequence.temporary(DataType::Float32, shape));
  if (shape == result && conversions.out_of.empty()) sequence.copy(values, sequence.output());
  while (shape != result) {
    size_t begin = 0;
    while (shape[begin] == result[begin]) ++begin;
    size_t end = begin;
    while (end < shape.size() && result[end] == 1) ++end;
    const Shape split{product(shape, 0, begin), product(shape, begin, end), product(shape, end, shape.size())};
    std::fill(shape.begin() + begin, shape.begin() + end, 1);
    const Place folded = shape == result && conversions.out_of.empty()
                             ? sequence.output()
                             : sequence.temporary(extreme ? values.view.type() : DataType::Float32, shape);
    sequence.add(plan, {values.with(values.view.reshape(split))}, {folded});
    values = folded;
  }
  if (!conversions.out_of.empty()) convert(conversions.out_of, sequence.output());
  return std::move(sequence).finish();
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  draft.write(node.output());
  const auto conversion = [&](const ElementType& from, const ElementType& to) {
    return from == to || extreme_for(draft.kernels, node) ? Chain() : Chain::conversion(draft.kernels, from, to);
  };
  const auto conversions = std::make_shared<const Conversions>(Conversions{
      conversion(node.input(0)->type, DataType::Float32), conversion(DataType::Float32, node.output()->type)});
  draft.compiled.plan = [&node, conversions, &kernels = draft.kernels](const Planning& planning) {
    return plan_reduce(kernels, node, *conversions, planning);
  };
}

std::string refusal(const Node& node) {
  const ReduceKind kind = node.as<Reduce>()->kind;
  if (kind == ReduceKind::Product || kind == ReduceKind::LogSumExp) return text("it has no kernel for ", kind);
  const ElementType& type = node.input(0)->type;
  const bool is_plain_integer =
      type == DataType::Int8 || type == DataType::UInt8 || type == DataType::Int32 || type == DataType::Int64;
  const bool is_extreme = kind == ReduceKind::Min || kind == ReduceKind::Max;
  return is_extreme && is_plain_integer && type == node.output()->type ? "" : refusal_unless_like_floats(node);
}

constexpr Operator kOperators[] = {{"Reduce", refusal, compile}};

}  // namespace

Operators reduction_operators() { return kOperators; }

}  // namespace ferrule::cpu
