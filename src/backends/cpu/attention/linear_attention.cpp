#include "ops/linear_attention.h"

#include "backends/cpu/kernels/recurrent.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/walk.h"
#include "backends/cpu/work.h"

namespace ferrule::cpu {
namespace {

using enum LinearAttention::Input;

/// Threads share strips of columns of each head's state. `decay` and `rate` are positions in a Call.
Step plan_memory(const Kernels& kernels, size_t decay, size_t rate, const Planning& planning) {
  const Shape& keys = planning.inputs[kKeys].shape();
  const int64_t heads = keys[1];
  const int64_t columns = planning.inputs[kValues].shape()[3];
  const int64_t strips = ceil_div(columns, kMemoryColumns);
  const int64_t group = planning.inputs[kQueries].shape()[1] / heads;
  const double macs = static_cast<double>(element_count(keys)) * static_cast<double>(columns * (3 + group));
  const int threads = useful_threads(planning.threads, macs / kernels.lanes);
  const int64_t scratch_bytes = keys[3] * kMemoryColumns * 4;
  std::vector<Shape> strides;
  for (const auto& side : {planning.inputs, planning.outputs}) {
    for (const Tensor& operand : side) strides.push_back(byte_strides(operand));
  }
  const int64_t decay_step = decay != kAbsent && planning.inputs[decay].shape()[3] > 1 ? 1 : 0;

  auto run = [=, &kernels, first_output = planning.inputs.size()](const Call& call) {
    parallel_for(threads, keys[0] * heads * strips, [&](int64_t item, int thread) {
      const int64_t batch = item / strips / heads;
      const int64_t head = item / strips % heads;
      const int64_t column = item % strips * kMemoryColumns;
      const auto in = [&](size_t k, int64_t own_head, int64_t own_column) {
        if (k == kAbsent) return Source{};
        return Source{call.input(k) + batch * strides[k][0] + own_head * strides[k][1] + own_column * 4, strides[k][2]};
      };
      const auto out = [&](size_t k, int64_t own_head) {
        const Shape& steps = strides[first_output + k];
        return Target{call.output(k) + batch * steps[0] + own_head * steps[1] + column * 4, steps[2]};
      };
      kernels.cell->remember({.tokens = keys[2],
                              .rows = keys[3],
                              .columns = std::min(kMemoryColumns, columns - column),
                              .queries = in(kQueries, head * group, 0),
                              .results = out(0, head * group),
                              .group = group,
                              .query_head_stride = strides[kQueries][1],
                              .result_head_stride = strides[first_output][1],
                              .keys = in(kKeys, head, 0),
                              .values = in(kValues, head, column),
                              .decays = in(decay, head, 0),
                              .decay_step = decay_step,
                              .rates = in(rate, head, 0),
                              .past = in(kState, head, column),
                              .present = out(1, head),
                              .scratch = floats_at(call.scratch + thread * scratch_bytes)});
      call.may_stop_after(keys[2] * keys[3] * kMemoryColumns);
    });
  };
  return {std::move(run), static_cast<size_t>(threads * scratch_bytes), 2 * macs};
}

void compile(const Node& node, Draft& draft) {
  for (const size_t k : {kQueries, kKeys, kValues, kState}) draft.read(node.input(k), Layout::DenseLastAxis);
  const size_t decay = draft.read(node.input(kDecay), Layout::DenseLastAxis);
  const size_t rate = draft.read(node.input(kRate), Layout::DenseLastAxis);
  for (const Value* output : node.outputs) draft.write(output, Layout::DenseLastAxis);
  draft.compiled.denormals = Denormals::Flush;
  draft.compiled.plan = [=, &kernels = draft.kernels](const Planning& planning) {
    return plan_memory(kernels, decay, rate, planning);
  };
}

constexpr Operator kOperators[] = {{"LinearAttention", [](const Node& /*node*/) { return std::string(); }, compile}};

}  // namespace

Operators linear_attention_operators() { return kOperators; }

}  // namespace ferrule::cpu
