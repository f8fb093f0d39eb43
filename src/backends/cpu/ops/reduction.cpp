#include "ops/reduction.h"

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

/// Folds each run of neighbouring axes in turn.
Step plan_reduce(const Kernels& kernels, const Reduce& op, const Chain& to_output, const Planning& planning) {
  const Fold fold = op.kind == ReduceKind::Min ? Fold::Min : op.kind == ReduceKind::Max ? Fold::Max : Fold::Sum;
  const auto plan = [&](const Planning& part) { return plan_fold(kernels, fold, op.kind == ReduceKind::Mean, part); };
  Sequence sequence(kernels, planning);
  Place values = sequence.input();
  Shape shape = values.view.shape();
  const Shape& result = planning.outputs[0].shape();
  do {
    size_t begin = 0;
    while (begin < shape.size() && shape[begin] == result[begin]) ++begin;
    size_t end = begin;
    while (end < shape.size() && result[end] == 1) ++end;
    const Shape split{product(shape, 0, begin), product(shape, begin, end), product(shape, end, shape.size())};
    std::fill(shape.begin() + begin, shape.begin() + end, 1);
    const Place folded =
        shape == result && to_output.empty() ? sequence.output() : sequence.temporary(DataType::Float32, shape);
    sequence.add(plan, {values.with(values.view.reshape(split))}, {folded});
    values = folded;
  } while (shape != result);
  if (!to_output.empty()) {
    sequence.add([&](const Planning& part) { return plan_chain(to_output, part); }, {values}, {sequence.output()});
  }
  return std::move(sequence).finish();
}

void compile(const Node& node, Draft& draft) {
  const Reduce& op = *node.as<Reduce>();
  draft.read(node.input(0));
  draft.write(node.output());
  const ElementType& output = node.output()->type;
  const bool sums_bytes =
      is_coded_byte(node.input(0)->type) && (op.kind == ReduceKind::Sum || op.kind == ReduceKind::Mean);
  const auto to_output = std::make_shared<const Chain>(sums_bytes && output != DataType::Float32
                                                           ? Chain::conversion(draft.kernels, DataType::Float32, output)
                                                           : Chain());
  draft.compiled.plan = [&op, to_output, &kernels = draft.kernels](const Planning& planning) {
    return plan_reduce(kernels, op, *to_output, planning);
  };
  if (!sums_bytes) convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) {
  const ReduceKind kind = node.as<Reduce>()->kind;
  if (kind == ReduceKind::Product || kind == ReduceKind::LogSumExp) return text("it has no kernel for ", kind);
  return refusal_unless_like_floats(node);
}

constexpr Operator kOperators[] = {{"Reduce", refusal, compile}};

}  // namespace

Operators reduction_operators() { return kOperators; }

}  // namespace ferrule::cpu
