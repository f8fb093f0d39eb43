#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "ferrule/ops/suppression.h"

namespace ferrule {

struct Box {
  explicit Box(const float* corners)
      : low{std::min(corners[0], corners[2]), std::min(corners[1], corners[3])},
        high{std::max(corners[0], corners[2]), std::max(corners[1], corners[3])} {}
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  std::array<float, 2> low;
  std::array<float, 2> high;
};

/// Suppression among the boxes of one class, in memory that the caller provides.
struct Suppressor {
  struct Candidate {
    float score;
    int64_t index;
    /// How many of the kept boxes its score already accounts for.
    size_t compared;
  };

  /// `spare` has an element for each box. The results are a row of each of the operator's outputs.
  void run(const float* corners, const float* scores, std::span<Candidate> spare, std::span<int64_t> kept,
           float* kept_scores) const;

  NonMaxSuppression op;
  float score_threshold;
  float overlap_threshold;
  float sigma;
};

}  // namespace ferrule
