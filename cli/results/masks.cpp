#include "results/masks.h"

#include <algorithm>
#include <cmath>

#include "conversion.h"
#include "results/classes.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr size_t kMostClasses = 256;

/// A view as [height, width, channels]; no tensor if the output is not a map of the input.
Tensor as_map(const Tensor& output, const Photo& photo) {
  Shape shape = output.shape();
  if (shape.size() == 4 && shape[0] == 1) shape.erase(0);
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || output.size() == 0) return {};
  const Tensor last = output.reshape(shape);
  const Tensor first = last.permute(Shape{1, 2, 0});
  for (const Tensor& map : {photo.channels_first ? first : last, photo.channels_first ? last : first}) {
    const int64_t height = map.shape()[0];
    const int64_t width = map.shape()[1];
    // A stride rounds each side by up to a pixel.
    const int64_t skew = std::abs(height * photo.input_width - width * photo.input_height);
    if (height > 1 && width > 1 && skew < photo.input_width + photo.input_height) return map;
  }
  return {};
}

/// The class at any point of a map. Scores are interpolated, so that borders are smooth at the photo's size.
class Classifier {
 public:
  Classifier(const Tensor& map, float threshold)
      : scores_(converted(map, DataType::Float32)),
        height_(map.shape()[0]),
        width_(map.shape()[1]),
        channels_(map.shape()[2]),
        holds_classes_(channels_ == 1 && !is_real(map.type())),
        threshold_(threshold) {
    const auto [least, most] = std::ranges::minmax(std::span(scores_.data<float>(), scores_.size()));
    if (channels_ > int64_t{kMostClasses} || (holds_classes_ && (least < 0 || most >= kMostClasses))) {
      fail("a mask holds classes from 0 to {}, but the output has others", kMostClasses - 1);
    }
    // Scores beyond those of a probability are logits.
    if (least < -0.01F || most > 1.01F) threshold_ = std::log(threshold / (1 - threshold));
    for (int64_t k = 0; k < height_ * width_; ++k) {
      const float* cell = scores_.data<float>() + k * channels_;
      const auto best = static_cast<uint8_t>(std::max_element(cell, cell + channels_) - cell);
      winners_.push_back(channels_ > 1 ? best : holds_classes_ ? static_cast<uint8_t>(*cell) : *cell > threshold_);
    }
  }

  ClassCount class_count() const {
    if (holds_classes_) return {.count = std::ranges::max(winners_) + size_t{1}, .is_exact = false};
    return {.count = static_cast<size_t>(std::max<int64_t>(channels_, 2)), .starts_with_background = channels_ == 1};
  }

  /// `x` and `y` are fractions of the map.
  uint8_t at(double x, double y) const {
    const auto [left, right, across] = neighbours(x, width_);
    const auto [top, bottom, down] = neighbours(y, height_);
    const std::array cells{top * width_ + left, top * width_ + right, bottom * width_ + left, bottom * width_ + right};
    const uint8_t nearest = winners_[cells[(down > 0.5F ? 2 : 0) + (across > 0.5F ? 1 : 0)]];
    if (holds_classes_ || std::ranges::all_of(cells, [&](int64_t cell) { return winners_[cell] == nearest; })) {
      return nearest;
    }
    const auto score = [&, across = across, down = down](int64_t channel) {
      const auto of = [&](size_t k) { return scores_.data<float>()[cells[k] * channels_ + channel]; };
      return std::lerp(std::lerp(of(0), of(1), across), std::lerp(of(2), of(3), across), down);
    };
    if (channels_ == 1) return score(0) > threshold_ ? 1 : 0;
    return winners_[std::ranges::max(cells, {}, [&](int64_t cell) { return score(winners_[cell]); })];
  }

 private:
  struct Neighbours {
    int64_t before;
    int64_t after;
    float share;
  };

  static Neighbours neighbours(double fraction, int64_t size) {
    const double place = std::clamp(fraction * static_cast<double>(size) - 0.5, 0.0, static_cast<double>(size - 1));
    const auto before = static_cast<int64_t>(place);
    return {before, std::min(before + 1, size - 1), static_cast<float>(place - static_cast<double>(before))};
  }

  Tensor scores_;
  int64_t height_;
  int64_t width_;
  int64_t channels_;
  bool holds_classes_;
  float threshold_;
  std::vector<uint8_t> winners_;
};

Classifier classifier_for(std::span<const Tensor> outputs, const Photo& photo, float threshold) {
  for (const Tensor& output : outputs) {
    if (const Tensor map = as_map(output, photo)) return {map, threshold};
  }
  fail("no output is a map of the {}x{} input: {}", photo.input_height, photo.input_width, describe_shapes(outputs));
}

std::array<Color, kMostClasses> palette() {
  std::array<Color, kMostClasses> colors{};
  for (size_t k = 1; k < colors.size(); ++k) colors[k] = color_of_class(k);
  return colors;
}

}  // namespace

Mask::Mask(std::span<const Tensor> outputs, const Photo& photo, float threshold)
    : classes_(DataType::UInt8, {photo.height(), photo.width()}) {
  const Classifier classifier = classifier_for(outputs, photo, threshold);
  class_count_ = classifier.class_count();
  auto* pixel = classes_.data<uint8_t>();
  for (int64_t row = 0; row < photo.height(); ++row) {
    const double y = (static_cast<double>(row) + 0.5 - photo.window.top) / photo.window.height();
    for (int64_t column = 0; column < photo.width(); ++column) {
      const double x = (static_cast<double>(column) + 0.5 - photo.window.left) / photo.window.width();
      *pixel++ = x >= 0 && x <= 1 && y >= 0 && y <= 1 ? classifier.at(x, y) : 0;
    }
  }
}

void Mask::add_to(Result& result, const Labels& labels) const {
  std::array<size_t, kMostClasses> counts{};
  for (const uint8_t index : std::span(classes_.data<uint8_t>(), classes_.size())) ++counts[index];
  std::vector<float> shares;
  for (const size_t count : counts) shares.push_back(static_cast<float>(count) / static_cast<float>(classes_.size()));
  Json all = Json::array();
  for (const size_t k : best_classes(shares, kMostClasses - std::ranges::count(counts, 0))) {
    result.lines.push_back(fmt::format("{:8.1f}%  {}", 100 * shares[k], label_of(labels, k)));
    all.push(Json::object({{"class", k}, {"label", label_of(labels, k)}, {"share", shares[k]}}));
  }
  result.json.set("mask", all);
}

void Mask::draw(Canvas& canvas) const {
  const auto colors = palette();
  const auto* pixel = classes_.data<uint8_t>();
  for (int64_t y = 0; y < classes_.shape()[0]; ++y) {
    for (int64_t x = 0; x < classes_.shape()[1]; ++x, ++pixel) {
      if (*pixel != 0) canvas.tint(x, y, colors[*pixel], 0.55F);
    }
  }
}

void Mask::save(const std::string& path) const { write_indexed_png(path, classes_, palette()); }

}  // namespace ferrule::cli
