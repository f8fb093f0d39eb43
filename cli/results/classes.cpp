#include "results/classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conversion.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// The size of the last axis that is not 1, since classifiers often end in [N, classes, 1, 1].
size_t class_count(const Tensor& scores) {
  size_t count = 1;
  for (const int64_t size : scores.shape()) count = size == 1 ? count : static_cast<size_t>(size);
  return count;
}

/// None if the lines are not for that many classes.
std::optional<Labels> labels_for(size_t classes, const Labels& lines) {
  if (lines.empty() || classes == lines.size()) return lines;
  // An empty line is a class with no name only if the count says so.
  Labels named = lines;
  std::erase(named, "");
  // The usual ImageNet list starts with a class that only some models have.
  if (classes + 1 == named.size() && named[0] == "background") named.erase(named.begin());
  return classes == named.size() ? std::optional(named) : std::nullopt;
}

}  // namespace

Labels fitted_labels(const Labels& lines, const ClassCount& classes, const std::string& path) {
  if (!classes.is_exact && classes.count <= lines.size()) return lines;
  if (std::optional<Labels> labels = labels_for(classes.count, lines)) return *std::move(labels);
  if (std::optional<Labels> labels =
          classes.starts_with_background ? labels_for(classes.count - 1, lines) : std::nullopt) {
    labels->insert(labels->begin(), "background");
    return *std::move(labels);
  }
  fail("{} has {} labels, but the model has {}{} classes{}", path, lines.size(), classes.is_exact ? "" : "at least ",
       classes.count,
       lines.size() == classes.count + 1 ? fmt::format("; is its first line, '{}', a heading?", printable(lines[0]))
                                         : "");
}

std::span<const float> Scores::row(size_t index) const {
  const auto classes = static_cast<size_t>(table.shape()[1]);
  return {table.data<float>() + index * classes, classes};
}

Scores find_scores(std::span<const Tensor> outputs, const Labels& lines) {
  for (const Tensor& output : outputs) {
    const auto classes = static_cast<int64_t>(class_count(output));
    std::optional<Labels> labels = labels_for(classes, lines);
    // A classifier may give its choice too, beside its scores.
    if (!labels || classes == 0 || output.data_type() >= DataType::String) continue;
    if (!is_real(output.type()) && std::ranges::any_of(outputs, [&](const Tensor& other) {
          return is_real(other.type()) && class_count(other) == labels->size();
        }))
      continue;
    return {converted(output, DataType::Float32).reshape({output.size() / classes, classes}), *std::move(labels)};
  }
  fail("there are {} labels, but no output has that many classes: {}; for a detector, add --detect", lines.size(),
       describe_shapes(outputs));
}

std::vector<size_t> best_classes(std::span<const float> scores, size_t count) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t k) { return std::isnan(scores[k]) ? -INFINITY : scores[k]; });
  order.resize(std::min(count, order.size()));
  return order;
}

Scores as_probabilities(const Scores& scores) {
  const std::span<const float> all(scores.table.data<float>(), scores.table.size());
  // Nothing else bounds every score like this, whether they exclude each other or not.
  if (std::ranges::all_of(all, [](float score) { return score >= 0 && score <= 1; })) return scores;
  Scores result{scores.table.clone(), scores.labels};
  for (size_t r = 0; r < scores.row_count(); ++r) {
    const std::span row(result.table.data<float>() + r * scores.row(r).size(), scores.row(r).size());
    // A lone logit is weighed against 0.
    const float largest = row.size() == 1 ? std::max(row[0], 0.0F) : std::ranges::max(row);
    for (float& score : row) score = std::exp(score - largest);
    const float sum = std::accumulate(row.begin(), row.end(), row.size() == 1 ? std::exp(-largest) : 0.0F);
    for (float& score : row) score /= sum;
  }
  return result;
}

void add_classes(Result& result, const Scores& scores, size_t top) {
  Json rows = Json::array();
  for (size_t r = 0; r < scores.row_count(); ++r) {
    if (r > 0) result.lines.emplace_back();
    Json row = Json::array();
    for (const size_t k : best_classes(scores.row(r), top)) {
      const std::string label = label_of(scores.labels, k);
      result.lines.push_back(fmt::format("{:9.4f}  {}", scores.row(r)[k], label));
      row.push_back(Json::object({{"class", k}, {"label", label}, {"score", scores.row(r)[k]}}));
    }
    rows.push_back(row);
  }
  result.json["classes"] = rows;
}

}  // namespace ferrule::cli
