#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/cpu/walk.h"
#include "ferrule/ops/attention.h"

namespace ferrule::cpu {
namespace {

Step plan_rotary(const Kernels& kernels, bool interleaved, const Planning& planning) {
  const Tensor& out = planning.outputs[0];
  const Shape outer(out.shape().begin(), out.shape().end() - 1);
  const int64_t depth = out.shape().back();
  const int64_t pairs = planning.inputs[1].shape().back();
  std::array<Shape, 4> strides;
  for (size_t k = 0; k < 4; ++k) strides[k] = broadcast_strides(k < 3 ? planning.inputs[k] : out, out.rank());
  const int threads = useful_threads(planning.threads, static_cast<double>(out.size()) / 2);
  return {[=, &kernels](const Call& call) {
    for_each_range(threads, element_count(outer), [&](Range rows, int /*thread*/) {
      Walk walk(outer, rows.begin);
      for (int64_t r = rows.begin; r < rows.end; ++r, walk.next()) {
        const auto row = [&](size_t k) { return floats_at(call.input(k) + walk.offset(strides[k])); };
        float* result = floats_at(call.output() + walk.offset(strides[3]));
        kernels.row.rotate(row(0), row(1), row(2), pairs, interleaved, result);
        std::copy(row(0) + 2 * pairs, row(0) + depth, result + 2 * pairs);
      }
    });
  }};
}

void compile_rotary(const Node& node, Draft& draft) {
  for (const Value* input : node.inputs) draft.read(input, Layout::DenseLastAxis);
  draft.write(node.output(), Layout::DenseLastAxis);
  draft.compiled.plan = [interleaved = node.as<Rotary>()->interleaved, &kernels = draft.kernels](
                            const Planning& planning) { return plan_rotary(kernels, interleaved, planning); };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) { return refusal_unless_like_floats(node); }

constexpr Operator kOperators[] = {{"Rotary", refusal, compile_rotary}};

}  // namespace

Operators rotary_operators() { return kOperators; }

}  // namespace ferrule::cpu
