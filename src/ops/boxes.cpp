#include "ops/boxes.h"

#include <algorithm>
#include <cmath>

#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "ops/operands.h"

namespace ferrule {
namespace {

/// The two halves of boxes [..., count, 4], each as [..., 2, count], so that arithmetic runs along long rows.
std::pair<Value*, Value*> halves_of(Graph& graph, Value* boxes) {
  require(boxes->rank() >= 2 && !conflict(boxes->shape.back(), 4), "shape ", boxes->shape, " is not that of boxes");
  Value* rows = swap_last_axes(graph, cast(graph, boxes, DataType::Float32));
  return {slice(graph, rows, -2, 0, 2), slice(graph, rows, -2, 2, 4)};
}

Value* from_halves(Graph& graph, Value* first, Value* second) {
  return swap_last_axes(graph, graph.add(Concat{static_cast<int64_t>(first->rank()) - 2}, {first, second}));
}

Value* corners_around(Graph& graph, Value* center, Value* size) {
  Value* reach = binary(graph, BinaryKind::Mul, size, 0.5);
  return from_halves(graph, binary(graph, BinaryKind::Sub, center, reach),
                     binary(graph, BinaryKind::Add, center, reach));
}

/// The widths and heights of one cell's boxes, in the order that trained models expect.
std::vector<std::pair<double, double>> prior_sizes(const PriorBoxes& priors) {
  require(priors.max_sizes.empty() || priors.max_sizes.size() == priors.min_sizes.size(), "maximum sizes ",
          priors.max_sizes, " do not pair with minimum sizes ", priors.min_sizes);
  Reals ratios;
  for (const double ratio : priors.aspect_ratios) {
    require(ratio > 0, "aspect ratio ", ratio, " is not positive");
    const auto repeats = [&](double other) { return std::fabs(ratio - other) < 1e-6; };
    if (repeats(1) || std::any_of(ratios.begin(), ratios.end(), repeats)) continue;
    ratios.push_back(ratio);
    if (priors.flip) ratios.push_back(1 / ratio);
  }
  std::vector<std::pair<double, double>> sizes;
  for (size_t i = 0; i < priors.min_sizes.size(); ++i) {
    const double side = priors.min_sizes[i];
    sizes.emplace_back(side, side);
    if (!priors.max_sizes.empty()) {
      const double between = std::sqrt(side * priors.max_sizes[i]);
      sizes.emplace_back(between, between);
    }
    for (const double ratio : ratios) sizes.emplace_back(side * std::sqrt(ratio), side / std::sqrt(ratio));
  }
  return sizes;
}

}  // namespace

Value* box_constant(Graph& graph, const std::array<double, 4>& numbers) {
  return graph.constant(tensor_of_reals(DataType::Float32, {4}, Reals(numbers.begin(), numbers.end())));
}

Value* centered_boxes(Graph& graph, Value* corners) {
  const auto [low, high] = halves_of(graph, corners);
  return from_halves(graph, binary(graph, BinaryKind::Mul, binary(graph, BinaryKind::Add, low, high), 0.5),
                     binary(graph, BinaryKind::Sub, high, low));
}

Value* corner_boxes(Graph& graph, Value* centered) {
  const auto [center, size] = halves_of(graph, centered);
  return corners_around(graph, center, size);
}

Value* decode_boxes(Graph& graph, Value* deltas, Value* anchors, float max_log_growth) {
  auto [shift, log_growth] = halves_of(graph, deltas);
  const auto [center, size] = halves_of(graph, anchors);
  if (max_log_growth != kInfinity) log_growth = binary(graph, BinaryKind::Min, log_growth, max_log_growth);
  return corners_around(graph, binary(graph, BinaryKind::Add, binary(graph, BinaryKind::Mul, shift, size), center),
                        binary(graph, BinaryKind::Mul, unary(graph, UnaryKind::Exp, log_growth), size));
}

Value* transform_boxes(Graph& graph, Value* boxes, Value* deltas, const BoxTransform& transform) {
  require(transform.scale > 0, "scale ", transform.scale, " is not positive");
  Value* far_pixel = box_constant(graph, {0, 0, 1, 1});
  Value* original = binary(graph, BinaryKind::Div, cast(graph, boxes, DataType::Float32), transform.scale);
  Value* anchors = centered_boxes(graph, binary(graph, BinaryKind::Add, original, far_pixel));
  Value* by_class = graph.add(Unflatten{1, {-1, 4}}, {cast(graph, deltas, DataType::Float32)});
  by_class = binary(graph, BinaryKind::Div, by_class, box_constant(graph, transform.weights));

  Value* moved = decode_boxes(graph, by_class, unsqueeze(graph, anchors, {1}), transform.max_log_growth);
  if (transform.inclusive_results) moved = binary(graph, BinaryKind::Sub, moved, far_pixel);
  const double right = std::round(transform.image_width / transform.scale) - 1;
  const double bottom = std::round(transform.image_height / transform.scale) - 1;
  moved =
      binary(graph, BinaryKind::Min, graph.add(kRelu, {moved}), box_constant(graph, {right, bottom, right, bottom}));
  if (transform.apply_scale) moved = binary(graph, BinaryKind::Mul, moved, transform.scale);
  return cast(graph, graph.add(Flatten{1, 3}, {moved}), boxes->type);
}

Tensor prior_boxes(const PriorBoxes& priors, ImageSize cells, ImageSize image) {
  require(image.height > 0 && image.width > 0, "the image is empty");
  const auto width = static_cast<double>(image.width);
  const auto height = static_cast<double>(image.height);
  const double step_x = priors.step_x > 0 ? priors.step_x : width / static_cast<double>(cells.width);
  const double step_y = priors.step_y > 0 ? priors.step_y : height / static_cast<double>(cells.height);
  const auto sizes = prior_sizes(priors);
  Reals values;
  for_each_index({cells.height, cells.width}, [&](const Shape& cell) {
    const double x = (static_cast<double>(cell[1]) + priors.offset) * step_x;
    const double y = (static_cast<double>(cell[0]) + priors.offset) * step_y;
    for (const auto& [w, h] : sizes) {
      for (const double edge : {(x - w / 2) / width, (y - h / 2) / height, (x + w / 2) / width, (y + h / 2) / height}) {
        values.push_back(priors.clip ? std::clamp(edge, 0.0, 1.0) : edge);
      }
    }
  });
  const int64_t count = std::ssize(values) / 4;
  for (int64_t box = 0; box < count; ++box)
    values.insert(values.end(), priors.variances.begin(), priors.variances.end());
  return tensor_of_reals(DataType::Float32, {2, count, 4}, values);
}

}  // namespace ferrule
