#pragma once

#include <span>

#include "ferrule/tensor.h"
#include "results/result.h"

namespace ferrule::cli {

/// A classifier's output.
struct Scores {
  /// Contiguous float32 [rows, classes].
  Tensor table;
  /// One for each class, or none.
  Labels labels;

  size_t row_count() const { return table.shape()[0]; }
  std::span<const float> row(size_t index) const;
};

/// From the first output that has a score for each of a label file's `lines`; with none, from the first output.
Scores find_scores(std::span<const Tensor> outputs, const Labels& lines);
/// The best `count` classes, best first. Of equal scores, the lower class comes first.
std::vector<size_t> best_classes(std::span<const float> scores, size_t count);

/// The `top` classes of each row.
void add_classes(Result& result, const Scores& scores, size_t top);

}  // namespace ferrule::cli
