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

/// What a model's outputs show of its classes.
struct ClassCount {
  size_t count = 0;
  /// Otherwise the outputs hold class numbers, and there may be more classes than those.
  bool is_exact = true;
  /// Whether class 0 is the background, which a file of labels may leave out.
  bool starts_with_background = false;
};

/// A label for each class, from the `lines` of the file at `path`. Fails if they are not for that many classes.
Labels fitted_labels(const Labels& lines, const ClassCount& classes, const std::string& path);

/// From the first output that has a score for each of a label file's `lines`; with none, from the first output.
Scores find_scores(std::span<const Tensor> outputs, const Labels& lines);
/// The best `count` classes, best first. Of equal scores, the lower class comes first.
std::vector<size_t> best_classes(std::span<const float> scores, size_t count);

/// The `top` classes of each row.
void add_classes(Result& result, const Scores& scores, size_t top);

}  // namespace ferrule::cli
