#include "files/labels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "conversion.h"
#include "files/files.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// The size of the last axis that is not 1, since classifiers often end in [N, classes, 1, 1].
size_t class_count(const Tensor& scores) {
  size_t count = 1;
  for (const int64_t size : scores.shape()) count = size == 1 ? count : static_cast<size_t>(size);
  return count;
}

void print_row(const float* scores, std::span<const std::string> labels, size_t top) {
  std::vector<size_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t k) { return std::isnan(scores[k]) ? -INFINITY : scores[k]; });
  order.resize(std::min(top, order.size()));
  for (const size_t k : order) fmt::print("{:9.4f}  {}\n", scores[k], printable(labels[k]));
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  std::vector<std::string> labels;
  std::istringstream lines(read_file(path));
  for (std::string line; std::getline(lines, line);)
    labels.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) fail("{} has no labels", path);
  return labels;
}

void print_best_classes(std::span<const Tensor> outputs, std::span<const std::string> lines, size_t top) {
  std::vector<std::string> named(lines.begin(), lines.end());
  std::erase(named, "");
  std::vector<std::string> shapes;
  for (const Tensor& output : outputs) {
    shapes.push_back(describe(output.shape()));
    const size_t classes = class_count(output);
    // An empty line is a class with no name only if the count says so.
    const std::span<const std::string> labels = classes == named.size() ? named : lines;
    // The usual ImageNet list starts with a class that only some models have.
    const bool lacks_background = classes > 0 && classes + 1 == labels.size() && labels[0] == "background";
    if (classes != labels.size() && !lacks_background) continue;

    const Tensor scores = converted(output, DataType::Float32);
    for (size_t first = 0; first < static_cast<size_t>(scores.size()); first += classes) {
      if (first > 0) fmt::print("\n");
      print_row(scores.data<float>() + first, labels.last(classes), top);
    }
    return;
  }
  fail("there are {} labels, but no output has that many classes: {}", lines.size(), comma_separated(shapes));
}

}  // namespace ferrule::cli
