#include "results/masks.h"

#include <algorithm>

#include "results/classes.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr size_t kMostClasses = 256;

std::array<Color, kMostClasses> palette() {
  std::array<Color, kMostClasses> colors{};
  for (size_t k = 1; k < colors.size(); ++k) colors[k] = color_of_class(k);
  return colors;
}

}  // namespace

void add_mask(Result& result, const Mask& mask, const Labels& labels) {
  std::array<size_t, kMostClasses> counts{};
  for (const uint8_t index : std::span(mask.pixels.data<uint8_t>(), mask.pixels.size())) ++counts[index];
  std::vector<float> shares;
  for (const size_t count : counts)
    shares.push_back(static_cast<float>(count) / static_cast<float>(mask.pixels.size()));
  Json all = Json::array();
  for (const size_t k : best_classes(shares, kMostClasses - std::ranges::count(counts, 0))) {
    result.lines.push_back(fmt::format("{:8.1f}%  {}", 100 * shares[k], label_of(labels, k)));
    all.push_back(Json::object({{"class", k}, {"label", label_of(labels, k)}, {"share", shares[k]}}));
  }
  result.json["mask"] = all;
}

void draw_mask(Canvas& canvas, const Mask& mask) {
  const auto colors = palette();
  const auto* pixel = mask.pixels.data<uint8_t>();
  for (int64_t y = 0; y < mask.pixels.shape()[0]; ++y) {
    for (int64_t x = 0; x < mask.pixels.shape()[1]; ++x, ++pixel) {
      if (*pixel != 0) canvas.tint(x, y, colors[*pixel], 0.55F);
    }
  }
}

void save_mask(const std::string& path, const Mask& mask) { write_indexed_png(path, mask.pixels, palette()); }

}  // namespace ferrule::cli
