#include "results/detections.h"

#include <algorithm>

#include "terminal/describe.h"

namespace ferrule::cli {

void add_detections(Result& result, std::span<const Detection> detections, const Labels& labels) {
  Json all = Json::array();
  for (const auto& [box, index, score] : detections) {
    const std::string label = label_of(labels, index);
    result.lines.push_back(fmt::format("{:9.4f}  {}  from ({:.0f}, {:.0f}) to ({:.0f}, {:.0f})", score, label, box.left,
                                       box.top, box.right, box.bottom));
    all.push_back(Json::object({{"class", index},
                                {"label", label},
                                {"score", score},
                                {"box", std::vector{box.left, box.top, box.right, box.bottom}}}));
  }
  if (detections.empty())
    result.lines.emplace_back("nothing is detected; check --mean and --std, or lower --threshold");
  result.json["detections"] = all;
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
