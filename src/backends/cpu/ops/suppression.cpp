#include "ferrule/ops/suppression.h"

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "ops/suppressor.h"

namespace ferrule::cpu {
namespace {

/// The positions in a Call.
enum : size_t { kBoxes, kScores, kScoreThreshold, kOverlapThreshold, kSigma };

Step plan(const NonMaxSuppression& op, const Planning& planning) {
  const Shape& shape = planning.outputs[0].shape();
  const int64_t count = planning.inputs[kScores].shape()[2];
  const int64_t classes_per_set = shape[1] / planning.inputs[kBoxes].shape()[1];
  const int threads = useful_threads(planning.threads, static_cast<double>(planning.inputs[kScores].size()));
  const bool is_soft = planning.inputs.size() > kSigma;
  auto run = [=](const Call& call) {
    const Suppressor suppressor{op, *call.input<float>(kScoreThreshold), *call.input<float>(kOverlapThreshold),
                                is_soft ? *call.input<float>(kSigma) : 0};
    parallel_for(threads, shape[0] * shape[1], [&](int64_t row, int thread) {
      call.may_stop_after(count * shape[2]);
      suppressor.run(
          call.input<float>(kBoxes) + row / classes_per_set * count * 4, call.input<float>(kScores) + row * count,
          {reinterpret_cast<Suppressor::Candidate*>(call.scratch) + thread * count, static_cast<size_t>(count)},
          {call.output<int64_t>(0) + row * shape[2], static_cast<size_t>(shape[2])},
          call.output<float>(1) + row * shape[2]);
    });
  };
  return {std::move(run), static_cast<size_t>(checked_mul(count, threads * int64_t{sizeof(Suppressor::Candidate)}))};
}

void compile(const Node& node, Draft& draft) {
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    if (k != NonMaxSuppression::kMostKept) draft.read(node.input(k));
  }
  for (const Value* output : node.outputs) draft.write(output);
  draft.compiled.plan = [&node](const Planning& planning) { return plan(*node.as<NonMaxSuppression>(), planning); };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) {
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    const Value* input = node.input(k);
    if (input && k != NonMaxSuppression::kMostKept && !is_like_floats(input->type)) {
      return text("it has no kernel for ", input->type);
    }
  }
  const bool fits = node.output(0)->type == DataType::Int64 && is_like_floats(node.output(1)->type);
  return fits ? "" : "it gives only int64 indices and real scores";
}

constexpr Operator kOperators[] = {{"NonMaxSuppression", refusal, compile}};

}  // namespace

Operators suppression_operators() { return kOperators; }

}  // namespace ferrule::cpu
