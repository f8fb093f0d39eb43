#include "ferrule/ops/suppression.h"

#include <cmath>

#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/ops/ranking.h"
#include "backends/cpu/sequence.h"
#include "ops/suppressor.h"

namespace ferrule::cpu {
namespace {

/// The positions in a Call.
enum : size_t { kBoxes, kScores, kScoreThreshold, kOverlapThreshold, kSigma };

/// One class of one image.
struct Contest {
  const float* corners;
  const float* scores;
  int64_t count;
  std::span<int64_t> kept;
  float* kept_scores;
};

int64_t box_stride(int64_t most_kept) { return round_up(most_kept + 1, kWidestLanes); }

/// Where no score changes, the order is known from the start, and a box meets a vector of kept ones at a time.
void suppress_hard(const Kernels& kernels, const Suppressor& limits, const Contest& contest, std::byte* scratch) {
  const int64_t stride = box_stride(std::ssize(contest.kept));
  float* rows = floats_at(scratch);
  // Ranked with NaN first, so that those are easy to pass over.
  Ranker ranker(kernels.axis, {Number::Float, true, true}, contest.count, scratch + 5 * stride * 4);
  std::span<const int32_t> order = ranker.down_to(contest.scores, limits.score_threshold);
  while (!order.empty() && std::isnan(contest.scores[order.front()])) order = order.subspan(1);
  if (limits.op.candidates > 0) order = order.first(std::min<size_t>(order.size(), limits.op.candidates));
  const float limit =
      limits.op.drops_equal_overlap ? std::nextafter(limits.overlap_threshold, -kInfinity) : limits.overlap_threshold;

  int64_t count = 0;
  for (const int64_t index : order) {
    const float score = contest.scores[index];
    if (count == std::ssize(contest.kept) || (score == limits.score_threshold && !limits.op.keeps_equal_score)) break;
    const Box box(contest.corners + 4 * index);
    int64_t at = count - stride;
    for (const float value : {box.low[0], box.low[1], box.high[0], box.high[1], box.area()}) rows[at += stride] = value;
    if (kernels.axis.overlaps_any({rows, stride, count}, limit)) continue;
    contest.kept[count] = index;
    contest.kept_scores[count++] = score;
  }
  std::ranges::fill(contest.kept.subspan(count), -1);
  std::fill(contest.kept_scores + count, contest.kept_scores + contest.kept.size(), -kInfinity);
}

Step plan(const Kernels& kernels, const NonMaxSuppression& op, const Planning& planning) {
  const Shape& shape = planning.outputs[0].shape();
  const int64_t count = planning.inputs[kScores].shape()[2];
  const int64_t classes_per_set = shape[1] / planning.inputs[kBoxes].shape()[1];
  const int threads = useful_threads(planning.threads, static_cast<double>(planning.inputs[kScores].size()));
  const bool has_sigma = planning.inputs.size() > kSigma;
  const int64_t thread_bytes = round_up(std::max(checked_mul(count, sizeof(Suppressor::Candidate)),
                                                 5 * box_stride(shape[2]) * 4 + Ranker::scratch_bytes(count)),
                                        kAlignment);
  auto run = [=, &kernels](const Call& call) {
    const Suppressor limits{op, *call.input<float>(kScoreThreshold), *call.input<float>(kOverlapThreshold),
                            has_sigma ? *call.input<float>(kSigma) : 0};
    const bool is_hard = !op.linear_decay && !(limits.sigma > 0) && !std::isnan(limits.score_threshold);
    parallel_for(threads, shape[0] * shape[1], [&](int64_t row, int thread) {
      call.may_stop_after(count * shape[2]);
      const Contest contest{call.input<float>(kBoxes) + row / classes_per_set * count * 4,
                            call.input<float>(kScores) + row * count,
                            count,
                            {call.output<int64_t>(0) + row * shape[2], static_cast<size_t>(shape[2])},
                            call.output<float>(1) + row * shape[2]};
      std::byte* scratch = call.scratch + thread * thread_bytes;
      if (is_hard) return suppress_hard(kernels, limits, contest, scratch);
      limits.run(contest.corners, contest.scores,
                 {reinterpret_cast<Suppressor::Candidate*>(scratch), static_cast<size_t>(count)}, contest.kept,
                 contest.kept_scores);
    });
  };
  return {std::move(run), static_cast<size_t>(checked_mul(thread_bytes, threads))};
}

void compile(const Node& node, Draft& draft) {
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    if (k != NonMaxSuppression::kMostKept) draft.read(node.input(k));
  }
  for (const Value* output : node.outputs) draft.write(output);
  draft.compiled.plan = [&node, &kernels = draft.kernels](const Planning& planning) {
    return plan(kernels, *node.as<NonMaxSuppression>(), planning);
  };
  convert_operands_to_floats(draft);
  fall_back_unless_axes_are_short(draft);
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
