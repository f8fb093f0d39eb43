#pragma once

#include <span>

#include "ferrule/vision.h"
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

/// A label for each class, from the `lines` of the file at `path`. Fails if they are not for that many classes.
Labels fitted_labels(const Labels& lines, const ClassCount& classes, const std::string& path);

/// From the first output that has a score for each of a label file's `lines`; with none, from the first output.
Scores find_scores(std::span<const Tensor> outputs, const Labels& lines);
/// The best `count` classes, best first. Of equal scores, the lower class comes first.
std::vector<size_t> best_classes(std::span<const float> scores, size_t count);

/// Through a softmax, or for a single class a sigmoid, unless the scores are probabilities already.
Scores as_probabilities(const Scores& scores);

/// The `top` classes of each row.
void add_classes(Result& result, const Scores& scores, size_t top);

}  // namespace ferrule::cli
