// Views, copies, indexing and resizing.

#include <algorithm>

#include "base/fail.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "ferrule/ops/sampling.h"
#include "formats/onnx/export/exporter.h"
#include "ops/resize.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx::writing {
namespace {

void identity(Exporter& out) { out.set(out.moved(0, out.layout()), out.layout()); }

void transpose(Exporter& out) {
  const Ints place = inverse_permutation(out.op<Transpose>().order);
  Ints layout = out.layout();
  for (int64_t& axis : layout) axis = place[axis];
  out.set(out.moved(0, out.layout()), layout);
}

void reshape(Exporter& out) {
  const std::optional<std::vector<Dim>> sizes = small_integers(*out.node().input(1));
  const auto may_be_zero = [](Dim size) { return !conflict(size, 0); };
  // Engines refuse a 0 that stands for itself beside a -1.
  const bool keeps_zeros =
      !out.op<Reshape>().zero_copies &&
      (!sizes || (std::ranges::any_of(*sizes, may_be_zero) && std::ranges::count(*sizes, Dim(-1)) == 0));
  out.set(out.add("Reshape", {out.moved(0), out.sizes(1)}, {{"allowzero", keeps_zeros}}));
}

/// Axes [begin, end) of the input become `middle`, which may have one -1.
void regroup(Exporter& out, int64_t begin, int64_t end, const Ints& middle) {
  const Wire x = out.moved(0);
  const Shape known = sizes_or_free(out.node().output()->shape);
  if (std::ranges::count(known, -1) <= 1 && !contains(known, 0)) {
    return out.set(out.add("Reshape", {x, out.ints({known.begin(), known.end()})}));
  }
  const Wire before = out.add("Shape", {x}, {{"end", begin}}, DataType::Int64);
  const Wire after = out.add("Shape", {x}, {{"start", end}}, DataType::Int64);
  out.set(out.add("Reshape", {x, out.add("Concat", {before, out.ints(middle), after}, {{"axis", 0}})}));
}

void flatten(Exporter& out) { regroup(out, out.op<Flatten>().begin, out.op<Flatten>().end, {-1}); }
void unflatten(Exporter& out) {
  regroup(out, out.op<Unflatten>().axis, out.op<Unflatten>().axis + 1, out.op<Unflatten>().sizes);
}

template <class Descriptor>
void change_axes(Exporter& out) {
  const Ints& axes = out.op<Descriptor>().axes;
  out.set(axes.empty() ? out.moved(0) : out.add(Descriptor::kName, {out.moved(0), out.ints(axes)}));
}

void shape_of(Exporter& out) {
  const Ints layout = out.layout();
  const Wire sizes = out.add("Shape", {out.stored(0, layout)}, {}, DataType::Int64);
  out.set(std::ranges::is_sorted(layout) ? sizes : out.add("Gather", {sizes, out.ints(inverse_permutation(layout))}));
}

void range(Exporter& out) {
  Wires bounds;
  for (size_t k = 0; k < 3; ++k) {
    const Wire bound = out.input(k);
    bounds.push_back(out.node().input(k)->rank() == 0 ? bound : out.add("Squeeze", {bound}));
  }
  out.set(out.add("Range", bounds));
}

void slice(Exporter& out) {
  const Ints layout = out.layout();
  const Slice op = out.op_in<Slice>(layout);
  const Wire steps = op.steps.empty() ? Wire() : out.ints(op.steps);
  out.set(out.add("Slice", {out.moved(0, layout), out.sizes(1), out.sizes(2), out.ints(op.axes), steps}), layout);
}

void repeat(Exporter& out) { out.set(out.add(out.node().op.name(), {out.moved(0), out.sizes(1)})); }

void concat(Exporter& out) {
  const Values& parts = out.node().inputs;
  const bool are_alike = std::ranges::all_of(parts, [&](const Value* part) { return part->type == parts[0]->type; });
  const Ints layout = out.shared_layout();
  Wires wires;
  for (size_t k = 0; k < parts.size(); ++k) wires.push_back(are_alike ? out.moved(k, layout) : out.input(k, layout));
  out.set(out.add("Concat", wires, {{"axis", inverse_permutation(layout)[out.op<Concat>().axis]}}), layout);
}

void pad(Exporter& out) {
  constexpr std::string_view kModes[] = {"constant", "edge", "reflect", "", "wrap"};
  const Ints layout = out.layout();
  const Pad op = out.op_in<Pad>(layout);
  require(op.mode != PadMode::Symmetric, "ONNX has no symmetric padding, and the sizes are not fixed");
  if (op.mode == PadMode::Wrap) out.need_opset(19);
  const Wire x = out.input(0, layout);
  const Wire value = out.node().input(2) ? out.add("Reshape", {out.cast(out.input(2), x.type), out.ints({})}) : Wire();
  out.set(out.add("Pad", {x, out.sizes(1), value, out.ints(op.axes)}, {{"mode", kModes[static_cast<int>(op.mode)]}}),
          layout);
}

void gather(Exporter& out) {
  out.set(out.add("Gather", {out.moved(0), out.indices(1)}, {{"axis", out.op<Gather>().axis}}));
}

void gather_elements(Exporter& out) {
  out.set(out.add("GatherElements", {out.moved(0), out.indices(1)}, {{"axis", out.op<GatherElements>().axis}}));
}

void gather_nd(Exporter& out) {
  out.set(out.add("GatherND", {out.moved(0), out.indices(1)}, {{"batch_dims", out.op<GatherNd>().batch_axes}}));
}

void scatter(Exporter& out, std::string_view name, ScatterMode mode, Attributes attributes) {
  constexpr std::string_view kModes[] = {"none", "add", "mul", "min", "max"};
  attributes.push_back({"reduction", kModes[static_cast<int>(mode)]});
  out.set(out.add(name, {out.input(0), out.indices(1), out.input(2)}, attributes));
}

void scatter_elements(Exporter& out) {
  scatter(out, "ScatterElements", out.op<ScatterElements>().mode, {{"axis", out.op<ScatterElements>().axis}});
}

void scatter_nd(Exporter& out) { scatter(out, "ScatterND", out.op<ScatterNd>().mode, {}); }

constexpr std::string_view kInterpolations[] = {"nearest", "linear", "cubic"};

/// `target` has a scale or a size for each of `axes`. The other axes of `x` get the one that leaves them as they are.
Wire for_every_axis(Exporter& out, const Wire& x, const Wire& target, const Ints& axes) {
  const auto rank = static_cast<int64_t>(out.node().output()->rank());
  const Wire same = target.type == DataType::Int64 ? out.add("Shape", {x}, {}, DataType::Int64)
                                                   : out.constant(filled(DataType::Float32, {rank}, 1));
  Ints places = iota(0, rank);
  for (int64_t k = 0; k < std::ssize(axes); ++k) places[axes[k]] = rank + k;
  return out.add("Gather", {out.add("Concat", {same, target}, {{"axis", 0}}), out.ints(places)});
}

void resize(Exporter& out) {
  constexpr std::string_view kCoordinates[] = {"half_pixel",        "half_pixel_symmetric", "pytorch_half_pixel",
                                               "align_corners",     "asymmetric",           "half_pixel",
                                               "tf_crop_and_resize"};
  constexpr std::string_view kRoundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
  constexpr std::string_view kPolicies[] = {"stretch", "not_larger", "not_smaller"};
  const Ints layout = out.layout();
  Resize op = out.op_in<Resize>(layout);
  if (op.coordinates == Coordinates::HalfPixelNearest) {
    // Rounding down half a pixel further on is rounding to the nearest.
    require(op.interpolation == Interpolation::Nearest && op.rounding == Rounding::Floor,
            "ONNX has no such coordinates");
    op.rounding = Rounding::HalfUp;
  }
  if (op.coordinates == Coordinates::HalfPixelSymmetric) out.need_opset(19);
  const bool by_scales = is_float(out.node().input(1)->type.data_type());
  const Wire x = out.input(0, layout);
  Wire target = by_scales ? out.cast(out.stored(1), DataType::Float32) : out.sizes(1);
  // ONNX Runtime fails on `axes` when it moves a quantised Resize to channels-last, so all the axes are listed.
  if (op.aspect_ratio == AspectRatio::Stretch && !out.node().input(2)) {
    target = for_every_axis(out, x, target, op.axes);
    op.axes = {};
  }
  out.set(out.add("Resize", {x, out.stored(2), by_scales ? target : Wire(), by_scales ? Wire() : target},
                  {{"axes", op.axes},
                   {"mode", kInterpolations[static_cast<int>(op.interpolation)]},
                   {"coordinate_transformation_mode", kCoordinates[static_cast<int>(op.coordinates)]},
                   {"nearest_mode", kRoundings[static_cast<int>(op.rounding)]},
                   {"keep_aspect_ratio_policy", kPolicies[static_cast<int>(op.aspect_ratio)]},
                   {"cubic_coeff_a", op.cubic_coefficient},
                   {"exclude_outside", op.exclude_outside},
                   {"antialias", op.antialias},
                   {"extrapolation_value", op.extrapolation}}),
          layout);
}

void grid_sample(Exporter& out) {
  constexpr std::string_view kPaddings[] = {"zeros", "border", "reflection"};
  const GridSample& op = out.op<GridSample>();
  require(op.units != GridUnits::Pixels, "ONNX has no grid of pixel positions");
  out.need_opset(20);
  const Ints layout = channels_first(out.node().output()->rank());
  out.set(out.add("GridSample", {out.input(0, layout), out.input(1)},
                  {{"mode", kInterpolations[static_cast<int>(op.interpolation)]},
                   {"padding_mode", kPaddings[static_cast<int>(op.padding)]},
                   {"align_corners", op.units == GridUnits::Centers}}),
          layout);
}

constexpr Rule kRules[] = {
    {"Identity", identity},
    {"Transpose", transpose},
    {"Reshape", reshape},
    {"Flatten", flatten},
    {"Unflatten", unflatten},
    {"Squeeze", change_axes<Squeeze>},
    {"Unsqueeze", change_axes<Unsqueeze>},
    {"ShapeOf", shape_of},
    {"Range", range},
    {"Slice", slice},
    {"Expand", repeat},
    {"Tile", repeat},
    {"Concat", concat},
    {"Pad", pad},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherNd", gather_nd},
    {"ScatterElements", scatter_elements},
    {"ScatterNd", scatter_nd},
    {"Resize", resize},
    {"GridSample", grid_sample},
};

}  // namespace

Rules movement_rules() { return kRules; }

}  // namespace ferrule::onnx::writing
