#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/public_call.h"
#include "tensor/elements.h"
#include "tensor/types.h"
#include "vision/outputs.h"

namespace ferrule {
namespace {

constexpr size_t kMostClasses = 256;

/// A view as [height, width, channels]; no tensor if the output is not a map of the input.
Tensor as_map(const Tensor& output, const Framing& framing) {
  Shape shape = output.shape();
  if (shape.size() == 4 && shape[0] == 1) shape.erase(0);
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3 || output.size() == 0) return {};
  const Tensor last = output.reshape(shape);
  const Tensor first = last.permute(Shape{1, 2, 0});
  for (const Tensor& map : {framing.channels_first ? first : last, framing.channels_first ? last : first}) {
    const int64_t height = map.shape()[0];
    const int64_t width = map.shape()[1];
    // A stride rounds each side by up to a pixel.
    const int64_t skew = std::abs(height * framing.input_width - width * framing.input_height);
    if (height > 1 && width > 1 && skew < framing.input_width + framing.input_height) return map;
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
      fail("a mask holds classes from 0 to ", kMostClasses - 1, ", but the output has others");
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

Classifier classifier_for(std::span<const Tensor> outputs, const Framing& framing, float threshold) {
  for (const Tensor& output : outputs) {
    if (const Tensor map = as_map(output, framing)) return {map, threshold};
  }
  fail("no output is a map of the ", framing.input_height, "x", framing.input_width,
       " input: ", vision::shapes_of(outputs));
}

}  // namespace

Mask find_mask(ListView<Tensor> outputs, const Framing& framing, float threshold) {
  return public_call("", [&] {
    const Classifier classifier = classifier_for(outputs, framing, threshold);
    Mask mask{{DataType::UInt8, {framing.picture_height, framing.picture_width}}, classifier.class_count()};
    auto* pixel = mask.pixels.data<uint8_t>();
    for (int64_t row = 0; row < framing.picture_height; ++row) {
      const double y = (static_cast<double>(row) + 0.5 - framing.window.top) / framing.window.height();
      for (int64_t column = 0; column < framing.picture_width; ++column) {
        const double x = (static_cast<double>(column) + 0.5 - framing.window.left) / framing.window.width();
        *pixel++ = x >= 0 && x <= 1 && y >= 0 && y <= 1 ? classifier.at(x, y) : 0;
      }
    }
    return mask;
  });
}

}  // namespace ferrule
