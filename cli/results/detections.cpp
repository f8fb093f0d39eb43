#include "results/detections.h"

#include <algorithm>
#include <cmath>

#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// To a tenth of a pixel.
Box on_photo(const Box& fractions, const Photo& photo) {
  const auto place = [](double from, double to, double share, int64_t size) {
    return std::round(std::clamp(std::lerp(from, to, share), 0.0, static_cast<double>(size)) * 10) / 10;
  };
  const auto x = [&](double share) { return place(photo.window.left, photo.window.right, share, photo.width()); };
  const auto y = [&](double share) { return place(photo.window.top, photo.window.bottom, share, photo.height()); };
  return {x(fractions.left), y(fractions.top), x(fractions.right), y(fractions.bottom)};
}

}  // namespace

Detections find_detections(std::span<const Tensor> outputs, const Photo& photo, const DetectionOptions& options) {
  Detections detections = decode_head(outputs, photo, options);
  for (Detection& detection : detections.found) detection.box = on_photo(detection.box, photo);
  std::erase_if(detections.found,
                [](const Detection& found) { return found.box.width() <= 0 || found.box.height() <= 0; });
  std::ranges::stable_sort(detections.found, std::greater{}, &Detection::score);
  return detections;
}

void add_detections(Result& result, std::span<const Detection> detections, const Labels& labels) {
  Json all = Json::array();
  for (const auto& [box, index, score] : detections) {
    const std::string label = label_of(labels, index);
    result.lines.push_back(fmt::format("{:9.4f}  {}  from ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})", score, label, box.left,
                                       box.top, box.right, box.bottom));
    all.push(Json::object({{"class", index},
                           {"label", label},
                           {"score", score},
                           {"box", std::vector{box.left, box.top, box.right, box.bottom}}}));
  }
  if (detections.empty())
    result.lines.emplace_back("nothing is detected; check --mean and --std, or lower --threshold");
  result.json.set("detections", all);
}

void draw_detections(Canvas& canvas, std::span<const Detection> detections, const Labels& labels) {
  for (const auto& [box, index, score] : detections) canvas.outline(box, color_of_class(index));
  // The best caption goes on top.
  std::for_each(detections.rbegin(), detections.rend(), [&](const Detection& found) {
    canvas.caption(found.box, fmt::format("{} {:.2f}", label_of(labels, found.index), found.score),
                   color_of_class(found.index));
  });
}

}  // namespace ferrule::cli
