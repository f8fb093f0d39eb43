#include <algorithm>
#include <utility>

#include "formats/onnx/operators.h"
#include "graph/evaluate.h"
#include "ops/resize.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

/// The positions in `target` of the axes that may change. A model lists the batch and the channels too, and without
/// them the operator is the same in every layout.
Ints changing_positions(const Resize& op, Term x, Term target) {
  Ints positions = iota(0, std::ssize(op.axes));
  if (op.aspect_ratio != AspectRatio::Stretch || op.coordinates == Coordinates::CropAndResize ||
      op.coordinates == Coordinates::HalfPixelNearest) {
    return positions;
  }
  if (const Tensor scales = is_real(target.type()) ? fold(target) : Tensor()) {
    const Reals factors = reals(scales);
    std::erase_if(positions, [&](int64_t k) { return factors[k] == 1; });
  } else if (const auto sizes = small_integers(*target)) {
    std::erase_if(positions, [&](int64_t k) { return (*sizes)[k] == x.dim(op.axes[k]); });
  }
  return positions;
}

Term resize_along(const Ints& positions, Resize op, Term x, Term target, Term region) {
  if (positions.empty()) return x;
  if (positions.size() < op.axes.size()) {
    const Ints all = std::exchange(op.axes, {});
    for (const int64_t k : positions) op.axes.push_back(all[k]);
    target = target.gather(0, x.ints(positions));
  }
  return x.then(op, {target, region});
}

Resize read_common(Lowering& node, Term target) {
  using enum Interpolation;
  const Term x = node.input(0);
  Resize op{node.has("axes") ? resolve_axes(node.integers("axes"), x.rank()) : iota(0, std::ssize(x->shape))};
  require(target.rank() == 1 && !conflict(target.dim(0), std::ssize(op.axes)), "scales or sizes of shape ",
          target->shape, " do not suit ", op.axes.size(), " axes");
  op.interpolation = node.choice<Interpolation>(
      "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}});
  return op;
}

/// Also Resize before opset 11.
Term lower_upsample(Lowering& node) {
  Term x = node.input(0);
  const Term scales = node.has("scales") ? node.floats(node.reals("scales")) : node.input(1);
  Resize op = read_common(node, scales);
  op.coordinates = Coordinates::Asymmetric;
  op.rounding = Rounding::Floor;
  Ints positions = changing_positions(op, x, scales);
  if (node.opset >= 10 && op.interpolation == Interpolation::Nearest) {
    // The axes that shrink round the other way.
    const Reals factors = reals(require_constant(scales, "the scales"));
    Ints shrinking = positions;
    std::erase_if(shrinking, [&](int64_t k) { return factors[k] >= 1; });
    std::erase_if(positions, [&](int64_t k) { return factors[k] < 1; });
    Resize shrink = op;
    shrink.rounding = Rounding::Ceil;
    x = resize_along(shrinking, shrink, x, scales, {});
  }
  return resize_along(positions, op, x, scales, {});
}

Term lower_resize(Lowering& node) {
  if (node.opset < 11) return lower_upsample(node);
  const Term scales = node.optional_input(2);
  const Term sizes = node.optional_input(3);
  // The one that does not apply may be there all the same, as an empty tensor.
  const bool by_sizes = sizes && product(sizes->shape) != 0;
  require(by_sizes || scales, "it needs scales or sizes");
  const Term target = by_sizes ? sizes : scales;

  Resize op = read_common(node, target);
  using enum Coordinates;
  op.coordinates =
      node.choice<Coordinates>("coordinate_transformation_mode", {{"half_pixel", HalfPixel},
                                                                  {"half_pixel_symmetric", HalfPixelSymmetric},
                                                                  {"pytorch_half_pixel", PytorchHalfPixel},
                                                                  {"align_corners", AlignCorners},
                                                                  {"asymmetric", Asymmetric},
                                                                  {"tf_half_pixel_for_nn", HalfPixelNearest},
                                                                  {"tf_crop_and_resize", CropAndResize}});
  op.rounding = node.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                                       {"round_prefer_ceil", Rounding::HalfUp},
                                                       {"floor", Rounding::Floor},
                                                       {"ceil", Rounding::Ceil}});
  const auto policy = node.choice<AspectRatio>("keep_aspect_ratio_policy", {{"stretch", AspectRatio::Stretch},
                                                                            {"not_larger", AspectRatio::NotLarger},
                                                                            {"not_smaller", AspectRatio::NotSmaller}});
  op.aspect_ratio = by_sizes ? policy : AspectRatio::Stretch;
  op.cubic_coefficient = node.real("cubic_coeff_a", op.cubic_coefficient);
  op.exclude_outside = node.flag("exclude_outside");
  op.antialias = node.flag("antialias");
  op.extrapolation = node.real("extrapolation_value", 0);

  const Term x = node.input(0);
  const Term region = node.optional_input(1);
  return resize_along(changing_positions(op, x, target), op, x, target,
                      op.coordinates == CropAndResize ? region : Term());
}

constexpr Operator kOperators[] = {
    {"Resize", lower_resize},
    {"Upsample", lower_upsample},
};

}  // namespace

std::span<const Operator> resize_operators() { return kOperators; }

}  // namespace ferrule::onnx
