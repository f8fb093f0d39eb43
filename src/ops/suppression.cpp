#include "ferrule/ops/suppression.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "ops/operands.h"
#include "ops/suppressor.h"

// The arithmetic is float32, because a box is kept or dropped by comparing with thresholds of that type.
namespace ferrule {
namespace {

float intersection_over_union(const Box& a, const Box& b) {
  const auto shared_along = [&](size_t axis) {
    return std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.0F);
  };
  const float shared = shared_along(0) * shared_along(1);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

using Candidate = Suppressor::Candidate;

constexpr auto kRanksBelow = [](const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score < b.score : a.index > b.index;
};

bool admits_score(const Suppressor& limits, float score) {
  return limits.op.keeps_equal_score ? score >= limits.score_threshold : score > limits.score_threshold;
}

bool admits_overlap(const Suppressor& limits, float overlap) {
  return !(limits.op.drops_equal_overlap ? overlap >= limits.overlap_threshold : overlap > limits.overlap_threshold);
}

/// Makes a heap in the front of `spare`, and returns its end. A heap sorts only as far as it is read, and most models
/// keep a few boxes out of thousands.
Candidate* heap_candidates(const Suppressor& limits, const float* scores, std::span<Candidate> spare) {
  Candidate* const begin = spare.data();
  Candidate* end = begin;
  for (int64_t index = 0; index < std::ssize(spare); ++index) {
    if (admits_score(limits, scores[index])) *end++ = {scores[index], index, 0};
  }
  if (const int64_t most = limits.op.candidates; most > 0 && most < end - begin) {
    std::nth_element(begin, end - most, end, kRanksBelow);
    end = std::copy(end - most, end, begin);
  }
  std::make_heap(begin, end, kRanksBelow);
  return end;
}

std::vector<float> floats_of(const Tensor& tensor) {
  std::vector<float> values(tensor.size());
  read_floats(tensor, values.data());
  return values;
}

}  // namespace

void Suppressor::run(const float* corners, const float* scores, std::span<Candidate> spare, std::span<int64_t> kept,
                     float* kept_scores) const {
  Candidate* const heap = spare.data();
  Candidate* end = heap_candidates(*this, scores, spare);
  size_t count = 0;
  while (end != heap && count < kept.size()) {
    std::pop_heap(heap, end, kRanksBelow);
    Candidate& next = *--end;
    const float queued_score = next.score;
    const Box box(corners + 4 * next.index);
    for (; next.compared < count; ++next.compared) {
      const float overlap = intersection_over_union(box, Box(corners + 4 * kept[next.compared]));
      if (!admits_overlap(*this, overlap)) {
        if (!op.linear_decay) break;
        next.score *= 1 - overlap;
      }
      if (sigma > 0) next.score *= std::exp(-0.5F / sigma * overlap * overlap);
    }
    if (next.compared < count) continue;
    if (next.score == queued_score) {
      kept[count] = next.index;
      kept_scores[count++] = next.score;
    } else if (admits_score(*this, next.score)) {
      std::push_heap(heap, ++end, kRanksBelow);
    }
  }
  std::ranges::fill(kept.subspan(count), -1);
  std::fill(kept_scores + count, kept_scores + kept.size(), -HUGE_VALF);
}

void NonMaxSuppression::infer(Inference& in) const {
  const std::vector<Dim> most = in.sizes(kMostKept);
  require(most.size() == 1, "the limit on the boxes to keep must be one number, not ", most);
  const Dims& scores = real_input(in, kScores, "the scores", 3).shape;
  const Dim sets = real_input(in, kBoxes, "the boxes", 4).shape[1];
  check_shape(in, kBoxes, "the boxes", {scores[0], conflict(sets, 1) ? scores[1] : sets, scores[2], 4});
  for (const Input index : {kScoreThreshold, kOverlapThreshold, kSigma}) {
    if (index == kSigma && !in.has(index)) continue;
    const Dims& shape = in.input(index).shape;
    require(!conflict(product(shape), 1), "a threshold must be one number, not of shape ", shape);
  }
  in.output(DataType::Int64, {scores[0], scores[1], most[0]});
  in.output(DataType::Float32, {scores[0], scores[1], most[0]});
}

void NonMaxSuppression::evaluate(const Evaluation& io) const {
  const auto number = [&](Input index) { return io.has(index) ? floats_of(io.input(index))[0] : 0; };
  const Shape& shape = io.output().shape();
  const Suppressor suppressor{*this, number(kScoreThreshold), number(kOverlapThreshold), number(kSigma)};
  const std::vector<float> corners = floats_of(io.input(kBoxes));
  const std::vector<float> scores = floats_of(io.input(kScores));
  const int64_t count = io.input(kScores).shape()[2];
  const int64_t classes_per_set = shape[1] / io.input(kBoxes).shape()[1];
  spend_folding(static_cast<double>(scores.size()) * static_cast<double>(std::min(shape[2], count)));

  Ints kept(io.output().size());
  std::vector<float> kept_scores(kept.size());
  std::vector<Candidate> spare(count);
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    io.may_stop_after(count * shape[2]);
    suppressor.run(corners.data() + row / classes_per_set * count * 4, scores.data() + row * count, spare,
                   std::span(kept).subspan(row * shape[2], shape[2]), &kept_scores[row * shape[2]]);
  }
  store(io.output(0), kept);
  copy(Tensor(DataType::Float32, shape, kept_scores.data()), io.output(1));
}

FERRULE_DEFINE_OP(NonMaxSuppression);

}  // namespace ferrule
