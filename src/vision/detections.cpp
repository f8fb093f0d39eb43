// No format says what a detector's outputs mean, but a few conventions cover most models. Each is recognised by its
// shapes, and by whether the numbers can be what it takes them for.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/public_call.h"
#include "tensor/elements.h"
#include "vision/outputs.h"

namespace ferrule {
namespace {

using Found = std::vector<Detection>;

constexpr int64_t kMostDetections = 300;

/// An output as a matrix, without its batch axis.
class Table {
 public:
  explicit Table(const Tensor& output) : numbers_(converted(output, DataType::Float32)) {
    Shape shape = output.shape();
    if (shape.size() > 1 && shape[0] == 1 && (shape.size() > 2 || shape[1] != 0)) shape.erase(0);
    while (shape.size() < 2) shape.push_back(1);
    numbers_ = shape.size() == 2 ? numbers_.reshape(shape) : Tensor(DataType::Float32, {0, 0});
  }

  int64_t rows() const { return numbers_.shape()[0]; }
  int64_t columns() const { return numbers_.shape()[1]; }
  const float* operator[](int64_t row) const { return numbers_.data<float>() + row * columns(); }
  Table transposed() const { return Table(numbers_.permute(Shape{1, 0}).broadcast({1, columns(), rows()})); }

  /// The share of the rows of which `holds` is true; 1 if there are none.
  double share(auto holds) const {
    int64_t count = 0;
    for (int64_t row = 0; row < rows(); ++row) count += holds((*this)[row]) ? 1 : 0;
    return rows() == 0 ? 1 : static_cast<double>(count) / static_cast<double>(rows());
  }
  bool are_scores(int64_t first, int64_t end) const {
    const auto is_score = [](float number) { return number >= -0.01F && number <= 1.01F; };
    return share([&](const float* row) { return std::all_of(row + first, row + end, is_score); }) == 1;
  }
  bool are_classes(int64_t column) const {
    return share([&](const float* row) {
             return std::abs(row[column]) < 1e6F && row[column] == std::round(row[column]);
           }) == 1;
  }
  bool starts_with_corners() const {
    return columns() >= 4 && share([](const float* row) { return row[0] <= row[2] && row[1] <= row[3]; }) > 0.95;
  }
  /// Whether the boxes that the rows start with are in pixels, and not in fractions or in cells of a grid.
  bool is_in_pixels() const {
    return share([](const float* row) { return row[0] > 8 || row[2] > 8; }) * static_cast<double>(rows()) >= 1;
  }

 private:
  Tensor numbers_;
};

BoundingBox around(double x, double y, double width, double height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

double intersection_over_union(const BoundingBox& a, const BoundingBox& b) {
  const double common = std::max(0.0, std::min(a.right, b.right) - std::max(a.left, b.left)) *
                        std::max(0.0, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
  return common > 0 ? common / (a.width() * a.height() + b.width() * b.height() - common) : 0;
}

FoundObjects with_numbered_classes(const Found& found) {
  return {found,
          {.count = found.empty() ? 0 : std::ranges::max(found, {}, &Detection::index).index + 1, .is_exact = false}};
}

class Decoder {
 public:
  Decoder(std::span<const Tensor> outputs, const Framing& framing, const DetectionOptions& options)
      : tables_(outputs.begin(), outputs.end()), framing_(framing), options_(options) {}

  /// TFLite's post-process: corners with y first, classes, scores and their count, in any order.
  std::optional<FoundObjects> post_processed() const {
    std::vector<const Table*> rest;
    for (const Table& table : tables_) rest.push_back(&table);
    const auto take = [&](auto suits) -> const Table* {
      const auto found = std::ranges::find_if(rest, [&](const Table* table) { return suits(*table); });
      const Table* table = found == rest.end() ? nullptr : *found;
      std::erase(rest, table);
      return table;
    };
    const Table* boxes = take([](const Table& table) { return table.columns() == 4; });
    if (!boxes || tables_.size() != 4) return std::nullopt;
    const auto is_list = [&](const Table& table) { return table.rows() == boxes->rows() && table.columns() == 1; };
    const Table* classes = take([&](const Table& table) { return is_list(table) && table.are_classes(0); });
    const Table* scores = take([&](const Table& table) { return is_list(table) && table.are_scores(0, 1); });
    const Table* count = take([](const Table& table) { return table.rows() * table.columns() == 1; });
    if (!classes || !scores || !count) return std::nullopt;

    Found found;
    const bool in_pixels = boxes->is_in_pixels();
    for (int64_t k = 0; k < boxes->rows() && static_cast<float>(k) < *(*count)[0]; ++k) {
      const float* box = (*boxes)[k];
      add(found, {box[1], box[0], box[3], box[2]}, in_pixels, *(*classes)[k], *(*scores)[k]);
    }
    return with_numbered_classes(found);
  }

  /// A row for each cell of the grids, or three for YOLOv5: centre, size, perhaps objectness, and the classes' scores.
  std::optional<FoundObjects> yolo() const {
    const Table& first = tables_.front();
    // From YOLOv8 on, the cells are the columns, and there is no objectness.
    const bool has_objectness = !grid_for(first.columns(), 1);
    const Table table = has_objectness ? first : first.transposed();
    const int64_t first_class = has_objectness ? 5 : 4;
    const auto cells = grid_for(table.rows(), 1);
    if ((!cells && !grid_for(table.rows(), 3)) || table.columns() <= first_class) return std::nullopt;
    if (!table.are_scores(4, table.columns())) return std::nullopt;

    // YOLOX leaves its boxes relative to their cells.
    const bool in_pixels = table.share([](const float* row) { return row[0] > 8; }) > 0.5;
    const bool is_relative = cells && has_objectness && !in_pixels;
    Found found;
    for (int64_t k = 0; k < table.rows(); ++k) {
      const float* row = table[k];
      const float* best = std::max_element(row + first_class, row + table.columns());
      BoundingBox box = around(row[0], row[1], row[2], row[3]);
      if (is_relative) {
        const auto [x, y, stride] = (*cells)[k];
        box =
            around((x + row[0]) * stride, (y + row[1]) * stride, std::exp(row[2]) * stride, std::exp(row[3]) * stride);
      }
      add(found, box, in_pixels || is_relative, static_cast<float>(best - row - first_class),
          has_objectness ? row[4] * *best : *best);
    }
    return FoundObjects{suppressed(found), {static_cast<size_t>(table.columns() - first_class)}};
  }

  /// A row for each detection: corners, score and class.
  std::optional<FoundObjects> finished_rows() const {
    const Table& table = tables_.front();
    if (table.columns() != 6 || !table.starts_with_corners() || !table.are_scores(4, 5) || !table.are_classes(5)) {
      return std::nullopt;
    }
    Found found;
    const bool in_pixels = table.is_in_pixels();
    for (int64_t k = 0; k < table.rows(); ++k) {
      const float* row = table[k];
      add(found, {row[0], row[1], row[2], row[3]}, in_pixels, row[5], row[4]);
    }
    return with_numbered_classes(found);
  }

  /// Corners in one output, and the classes' scores in another. If those add up to 1, the first is the background's.
  std::optional<FoundObjects> boxes_and_scores() const {
    if (tables_.size() != 2) return std::nullopt;
    const size_t first_is_boxes = tables_[0].columns() == 4 && tables_[0].starts_with_corners() ? 1 : 0;
    const Table& boxes = tables_[1 - first_is_boxes];
    const Table& scores = tables_[first_is_boxes];
    const int64_t classes = scores.columns();
    if (boxes.columns() != 4 || !boxes.starts_with_corners() || scores.rows() != boxes.rows() || classes == 0 ||
        !scores.are_scores(0, classes)) {
      return std::nullopt;
    }
    const auto adds_up = [&](const float* row) { return std::abs(std::accumulate(row, row + classes, -1.0)) < 0.05; };
    const int64_t first_class = classes > 1 && scores.share(adds_up) == 1 ? 1 : 0;
    Found found;
    const bool in_pixels = boxes.is_in_pixels();
    for (int64_t k = 0; k < boxes.rows(); ++k) {
      const float* box = boxes[k];
      const float* best = std::max_element(scores[k] + first_class, scores[k] + classes);
      add(found, {box[0], box[1], box[2], box[3]}, in_pixels, static_cast<float>(best - scores[k]), *best);
    }
    return FoundObjects{suppressed(found),
                        {.count = static_cast<size_t>(classes), .starts_with_background = first_class == 1}};
  }

 private:
  struct Cell {
    double x, y, stride;
  };

  /// The cells of the grids with strides of 8, 16, 32 and perhaps 64, if they have `count` boxes in all.
  std::optional<std::vector<Cell>> grid_for(int64_t count, int64_t boxes_per_cell) const {
    std::vector<Cell> cells;
    for (const int64_t stride : {8, 16, 32, 64}) {
      for (int64_t y = 0; y * stride < framing_.input_height; ++y) {
        for (int64_t x = 0; x * stride < framing_.input_width; ++x) {
          cells.push_back({static_cast<double>(x), static_cast<double>(y), static_cast<double>(stride)});
        }
      }
      if (stride >= 32 && std::ssize(cells) * boxes_per_cell == count) return cells;
    }
    return std::nullopt;
  }

  void add(Found& found, BoundingBox box, bool in_pixels, float index, float score) const {
    if (!(score > options_.threshold) || index < 0 || !std::isfinite(box.width() + box.height())) return;
    const auto width = static_cast<double>(in_pixels ? framing_.input_width : 1);
    const auto height = static_cast<double>(in_pixels ? framing_.input_height : 1);
    found.push_back({{box.left / width, box.top / height, box.right / width, box.bottom / height},
                     static_cast<size_t>(index),
                     score});
  }

  /// Non-maximum suppression, within each class.
  Found suppressed(Found found) const {
    std::ranges::stable_sort(found, std::greater{}, &Detection::score);
    Found kept;
    for (const Detection& next : found) {
      const auto hides_it = [&](const Detection& better) {
        return better.index == next.index && intersection_over_union(better.box, next.box) > options_.overlap;
      };
      if (std::ssize(kept) < kMostDetections && std::ranges::none_of(kept, hides_it)) kept.push_back(next);
    }
    return kept;
  }

  std::vector<Table> tables_;
  const Framing& framing_;
  const DetectionOptions& options_;
};

/// The boxes are in fractions of the model's input.
FoundObjects decode_head(std::span<const Tensor> outputs, const Framing& framing, const DetectionOptions& options) {
  const Decoder decoder(outputs, framing, options);
  for (const auto kind :
       {&Decoder::post_processed, &Decoder::yolo, &Decoder::finished_rows, &Decoder::boxes_and_scores}) {
    if (std::optional<FoundObjects> found = outputs.empty() ? std::nullopt : (decoder.*kind)())
      return *std::move(found);
  }
  fail("the outputs, ", vision::shapes_of(outputs),
       ", are not boxes and scores in a known form. Boxes that are offsets from anchors need the model's own "
       "post-process; for a segmentation, ask for a mask");
}

/// To a tenth of a pixel.
BoundingBox on_picture(const BoundingBox& fractions, const Framing& framing) {
  const auto place = [](double from, double to, double share, int64_t size) {
    return std::round(std::clamp(std::lerp(from, to, share), 0.0, static_cast<double>(size)) * 10) / 10;
  };
  const BoundingBox& window = framing.window;
  const auto x = [&](double share) { return place(window.left, window.right, share, framing.picture_width); };
  const auto y = [&](double share) { return place(window.top, window.bottom, share, framing.picture_height); };
  return {x(fractions.left), y(fractions.top), x(fractions.right), y(fractions.bottom)};
}

}  // namespace

FoundObjects find_objects(ListView<Tensor> outputs, const Framing& framing, const DetectionOptions& options) {
  return public_call("", [&] {
    FoundObjects objects = decode_head(outputs, framing, options);
    for (Detection& detection : objects.found) detection.box = on_picture(detection.box, framing);
    std::erase_if(objects.found,
                  [](const Detection& found) { return found.box.width() <= 0 || found.box.height() <= 0; });
    std::ranges::stable_sort(objects.found, std::greater{}, &Detection::score);
    return objects;
  });
}

}  // namespace ferrule
