#include "formats/onnx/operators.h"

// The experimental operators of ONNX before 1.5, which converters from Core ML and Caffe wrote.
namespace ferrule::onnx {
namespace {

Term lower_affine(Lowering& node) { return node.input(0) * node.real("alpha", 1) + node.real("beta", 0); }

Term lower_scale(Lowering& node) { return node.input(0) * node.real("scale", 1); }

template <UnaryKind kKind>
Term lower_scaled(Lowering& node) {
  return (node.input(0) * node.real("beta")).unary(kKind) * node.real("alpha");
}

Term lower_image_scaler(Lowering& node) {
  const Term scaled = lower_scale(node);
  const Term bias = node.floats(node.reals("bias")).cast(scaled.type());
  return bias.dim(0) == 0 ? scaled : scaled + bias.with_trailing_axes(3);
}

Term lower_crop(Lowering& node) {
  enum { kLeft, kTop, kRight, kBottom };
  const Ints border = node.integers("border");
  const Ints size = node.integers("scale");
  require(border.size() == 4 && (size.empty() || size.size() == 2), "it needs 4 borders, and 2 sizes or none");
  const auto crop = [&](Term x, int64_t axis, int64_t before, int64_t after) {
    const Term start = node.ints({before});
    return x.slice(axis, start, size.empty() ? x.size(axis) - node.ints({after}) : start + node.ints({size[axis - 2]}));
  };
  return crop(crop(node.input(0), 2, border[kTop], border[kBottom]), 3, border[kLeft], border[kRight]);
}

constexpr Operator kOperators[] = {
    {"Affine", lower_affine},
    {"Crop", lower_crop},
    {"ImageScaler", lower_image_scaler},
    {"ParametricSoftplus", lower_scaled<UnaryKind::Softplus>},
    {"Scale", lower_scale},
    {"ScaledTanh", lower_scaled<UnaryKind::Tanh>},
};

}  // namespace

std::span<const Operator> early_operators() { return kOperators; }

}  // namespace ferrule::onnx
