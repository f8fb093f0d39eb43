#include "ops/suppression.h"

#include <cmath>
#include <queue>

#include "ops/operands.h"

// The arithmetic is float32, because a box is kept or dropped by comparing with thresholds of that type.
namespace ferrule {
namespace {

struct Box {
  explicit Box(const float* corners)
      : low{std::min(corners[0], corners[2]), std::min(corners[1], corners[3])},
        high{std::max(corners[0], corners[2]), std::max(corners[1], corners[3])} {}
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  std::array<float, 2> low;
  std::array<float, 2> high;
};

float intersection_over_union(const Box& a, const Box& b) {
  const auto shared_along = [&](size_t axis) {
    return std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.0F);
  };
  const float shared = shared_along(0) * shared_along(1);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

struct Candidate {
  float score;
  int64_t index;
  /// How many of the kept boxes its score already accounts for.
  size_t compared = 0;

  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }
};

struct Limits {
  NonMaxSuppression op;
  size_t kept;
  float score;
  float overlap;
  float sigma;

  bool admits_score(float value) const { return op.keeps_equal_score ? value >= score : value > score; }
  bool admits_overlap(float value) const { return !(op.drops_equal_overlap ? value >= overlap : value > overlap); }
};

/// A heap sorts only as far as it is read, and most models keep a few boxes out of thousands.
std::priority_queue<Candidate> queue_candidates(std::span<const float> scores, const Limits& limits) {
  std::vector<Candidate> candidates;
  for (int64_t index = 0; index < std::ssize(scores); ++index) {
    if (limits.admits_score(scores[index])) candidates.push_back({scores[index], index});
  }
  const int64_t most = limits.op.candidates;
  if (most > 0 && most < std::ssize(candidates)) {
    std::nth_element(candidates.begin(), candidates.end() - most, candidates.end());
    candidates.erase(candidates.begin(), candidates.end() - most);
  }
  return std::priority_queue<Candidate>({}, std::move(candidates));
}

std::vector<Candidate> suppress(const float* corners, std::span<const float> scores, const Limits& limits) {
  std::priority_queue<Candidate> queue = queue_candidates(scores, limits);
  std::vector<Candidate> kept;
  while (!queue.empty() && kept.size() < limits.kept) {
    Candidate next = queue.top();
    queue.pop();
    const float queued_score = next.score;
    const Box box(corners + 4 * next.index);
    for (; next.compared < kept.size(); ++next.compared) {
      const float overlap = intersection_over_union(box, Box(corners + 4 * kept[next.compared].index));
      if (!limits.admits_overlap(overlap)) {
        if (!limits.op.linear_decay) break;
        next.score *= 1 - overlap;
      }
      if (limits.sigma > 0) next.score *= std::exp(-0.5F / limits.sigma * overlap * overlap);
    }
    if (next.compared < kept.size()) continue;
    if (next.score == queued_score) {
      kept.push_back(next);
    } else if (limits.admits_score(next.score)) {
      queue.push(next);
    }
  }
  return kept;
}

std::vector<float> floats_of(const Tensor& tensor) {
  std::vector<float> values(tensor.size());
  read_floats(tensor, values.data());
  return values;
}

}  // namespace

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
  const Limits limits{*this, static_cast<size_t>(shape[2]), number(kScoreThreshold), number(kOverlapThreshold),
                      number(kSigma)};
  const std::vector<float> corners = floats_of(io.input(kBoxes));
  const std::vector<float> scores = floats_of(io.input(kScores));
  const int64_t count = io.input(kScores).shape()[2];
  const int64_t classes_per_set = shape[1] / io.input(kBoxes).shape()[1];

  Ints kept_indices(io.output().size(), -1);
  Reals kept_scores(io.output().size(), -HUGE_VAL);
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const float* boxes = corners.data() + row / classes_per_set * count * 4;
    int64_t slot = row * shape[2];
    for (const Candidate& kept : suppress(boxes, std::span(scores).subspan(row * count, count), limits)) {
      kept_indices[slot] = kept.index;
      kept_scores[slot++] = kept.score;
    }
  }
  store(io.output(0), kept_indices);
  store(io.output(1), kept_scores);
}

FERRULE_DEFINE_OP(NonMaxSuppression);

}  // namespace ferrule
