#include "ferrule/ops/indexing.h"
#include "ferrule/ops/sampling.h"
#include "ferrule/ops/suppression.h"
#include "formats/onnx/operators.h"
#include "ops/boxes.h"
#include "ops/compositions.h"

namespace ferrule::onnx {
namespace {

Term lower_non_max_suppression(Lowering& node) {
  const auto input_or = [&](size_t index, DataType type, double fallback) {
    return node.has_input(index) ? node.input(index) : node.scalar(type, fallback);
  };
  Term boxes = node.input(0);
  if (node.flag("center_point_box")) boxes = {node.graph, corner_boxes(node.graph, boxes)};
  const Term most = input_or(2, DataType::Int64, 0).binary(BinaryKind::Max, 0.0).binary(BinaryKind::Min, boxes.size(1));
  const Term kept = boxes.unsqueeze({1}).then(
      NonMaxSuppression{},
      {node.input(1), most, input_or(4, DataType::Float32, -kInfinity), input_or(3, DataType::Float32, 0)});

  const Term slots = non_zero(kept + 1.0);
  return slots.slice(1, 0, 2).concat(1, {kept.then(GatherNd{}, {slots}).unsqueeze({1})});
}

Term lower_roi_align(Lowering& node) {
  constexpr std::string_view kMode = "coordinate_transformation_mode";
  const RoiAlign op{
      .height = node.integer("output_height", 1),
      .width = node.integer("output_width", 1),
      .scale = node.real("spatial_scale", 1),
      .samples = node.integer("sampling_ratio", 0),
      .half_pixel = (node.opset >= 16 || node.has(kMode)) &&
                    node.choice<bool>(kMode, {{"half_pixel", true}, {"output_half_pixel", false}}),
      .max = node.choice<bool>("mode", {{"avg", false}, {"max", true}}),
  };
  return node.input(0).channels_last().then(op, {node.input(1), node.input(2)}).channels_first();
}

Term lower_max_roi_pool(Lowering& node) {
  const Ints bins = node.integers("pooled_shape");
  require(bins.size() == 2, "pooled_shape must have two sizes, not ", bins);
  const Term regions = node.input(1);
  const Values operands{regions.slice(1, 1, INT64_MAX), regions.slice(1, 0, 1).squeeze({1}).cast(DataType::Int64)};
  return node.input(0)
      .channels_last()
      .then(RoiPool{bins[0], bins[1], node.real("spatial_scale", 1)}, operands)
      .channels_first();
}

constexpr Operator kOperators[] = {
    {"MaxRoiPool", lower_max_roi_pool},
    {"NonMaxSuppression", lower_non_max_suppression},
    {"RoiAlign", lower_roi_align},
};

}  // namespace

std::span<const Operator> detection_operators() { return kOperators; }

}  // namespace ferrule::onnx
