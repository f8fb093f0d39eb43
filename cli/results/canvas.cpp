#include "results/canvas.h"

#include <stb_easy_font.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "conversion.h"

namespace ferrule::cli {
namespace {

constexpr double kPixelsPerPen = 400;
constexpr double kLineHeight = 12;
constexpr size_t kLongestCaption = 64;

/// What stb_easy_font makes of a text is rectangles, with four of these each.
struct Corner {
  float x, y, z;
  std::array<uint8_t, 4> color;
};

}  // namespace

Color color_of_class(size_t index) {
  // Steps of the golden angle never come back to a hue.
  const double hue = std::fmod(static_cast<double>(index) * std::numbers::phi, 1) * 2 * std::numbers::pi;
  const auto channel = [&](int third) {
    return static_cast<uint8_t>(std::min(255.0, 175 + 125 * std::cos(hue - third * 2 * std::numbers::pi / 3)));
  };
  return {channel(0), channel(1), channel(2)};
}

Canvas::Canvas(const Photo& photo)
    : pixels_(DataType::UInt8, {photo.framing.picture_height, photo.framing.picture_width, 3}),
      pen_(std::max(1.0, std::round(std::max(height(), width()) / kPixelsPerPen))) {
  copy(photo.pixels.slice(2, 0, std::min<int64_t>(photo.pixels.shape()[2], 3)).broadcast(pixels_.shape()), pixels_);
}

void Canvas::tint(int64_t x, int64_t y, Color color, float share) {
  uint8_t* pixel = pixels_.data<uint8_t>() + (y * pixels_.shape()[1] + x) * 3;
  for (size_t c = 0; c < color.size(); ++c) {
    pixel[c] = static_cast<uint8_t>(std::lerp(static_cast<float>(pixel[c]), static_cast<float>(color[c]), share));
  }
}

void Canvas::fill(const BoundingBox& box, Color color) {
  const auto within = [](double place, double size) { return std::llround(std::clamp(place, 0.0, size)); };
  for (int64_t y = within(box.top, height()); y < within(box.bottom, height()); ++y) {
    for (int64_t x = within(box.left, width()); x < within(box.right, width()); ++x) tint(x, y, color, 1);
  }
}

void Canvas::outline(const BoundingBox& box, Color color) {
  const double line = pen_ + 1;
  fill({box.left, box.top, box.right, box.top + line}, color);
  fill({box.left, box.bottom - line, box.right, box.bottom}, color);
  fill({box.left, box.top, box.left + line, box.bottom}, color);
  fill({box.right - line, box.top, box.right, box.bottom}, color);
}

void Canvas::caption(const BoundingBox& box, std::string text, Color color) {
  text.resize(std::min(text.size(), kLongestCaption));
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  const double text_width = (stb_easy_font_width(text.data()) + 3) * pen_;
  const double left = std::round(std::max(0.0, std::min(box.left, width() - text_width)));
  const double top = std::round(std::max(0.0, box.top - kLineHeight * pen_));
  fill({left, top, left + text_width, top + kLineHeight * pen_}, color);

  constexpr size_t kMostCornersPerLetter = 64;
  std::vector<Corner> corners(text.size() * kMostCornersPerLetter);
  const size_t rectangles = stb_easy_font_print(2, 2, text.data(), nullptr, corners.data(),
                                                static_cast<int>(corners.size() * sizeof(Corner)));
  for (size_t k = 0; k < rectangles; ++k) {
    const Corner& from = corners[4 * k];
    const Corner& to = corners[4 * k + 2];
    fill({left + from.x * pen_, top + from.y * pen_, left + to.x * pen_, top + to.y * pen_}, {0, 0, 0});
  }
}

}  // namespace ferrule::cli
