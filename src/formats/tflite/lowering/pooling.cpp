#include "ops/pooling.h"

#include "formats/tflite/file/flex_map.h"
#include "formats/tflite/lowering/window.h"
#include "ops/resize.h"

// Pooling and resizing.
namespace ferrule::tflite {
namespace {

enum PoolField { kPadding, kStrideW, kStrideH, kKernelW, kKernelH, kActivation };

Pool pool_of(const FlatTable& options, PoolKind kind) {
  return {kind, height_and_width(options, kKernelW),
          window_of(has_same_padding(options), height_and_width(options, kStrideW))};
}

template <PoolKind Kind>
void lower_pool_2d(Lowering& op) {
  const FlatTable options = op.options(Options::Pool2D);
  Value* y = op.compute(pool_of(options, Kind), {image_input(op, 0)});
  op.set_output(activate(op.graph, y, activation_at(options, kActivation)));
}

void lower_l2_pool_2d(Lowering& op) {
  const FlatTable options = op.options(Options::Pool2D);
  Value* x = op.real_input(0);
  Value* mean = op.graph.add(pool_of(options, PoolKind::Average), {binary(op.graph, BinaryKind::Mul, x, x)});
  op.set_output(activate(op.graph, unary(op.graph, UnaryKind::Sqrt, mean), activation_at(options, kActivation)));
}

/// TensorFlow's own operator, whose lists also cover the batch and the channels.
template <PoolKind Kind>
void lower_pool_3d(Lowering& op) {
  const FlexMap options(op.record.custom_options);
  const auto spatial = [&](const std::string& key) {
    const Ints list = options.integers(key);
    require(list.size() == 5 && list[0] == 1 && list[4] == 1, key, " must be [1, depth, height, width, 1], not ", list);
    return Ints(list.begin() + 1, list.end() - 1);
  };
  const std::string padding = options.string("padding");
  require(padding == "SAME" || padding == "VALID", "the padding '", padding, "' is unknown");
  require(options.string("data_format", "NDHWC") == "NDHWC", "the channels must come last");
  const Pool pool{Kind, spatial("ksize"), window_of(padding == "SAME", spatial("strides"))};
  op.set_output(op.compute(pool, {image_input(op, 0, 3)}));
}

/// `options` has the flags align_corners and half_pixel_centers from `first_field` on.
void resize(Lowering& op, Interpolation interpolation, const FlatTable& options, int first_field) {
  const Resize resize = tensorflow_resize(interpolation, options.flag(first_field), options.flag(first_field + 1));
  op.set_output_bits(op.graph.add(resize, {image_input(op, 0), op.sizes_input(1)}));
}

void lower_resize_bilinear(Lowering& op) {
  enum { kUnusedHeight, kUnusedWidth, kAlignCorners };
  resize(op, Interpolation::Linear, op.options(Options::ResizeBilinear), kAlignCorners);
}

void lower_resize_nearest(Lowering& op) {
  enum { kAlignCorners };
  resize(op, Interpolation::Nearest, op.options(Options::ResizeNearestNeighbor), kAlignCorners);
}

constexpr OperatorRule kRules[] = {
    {"AVERAGE_POOL_2D", lower_pool_2d<PoolKind::Average>},
    {"MAX_POOL_2D", lower_pool_2d<PoolKind::Max>},
    {"L2_POOL_2D", lower_l2_pool_2d},
    {"AveragePool3D", lower_pool_3d<PoolKind::Average>},
    {"AvgPool3D", lower_pool_3d<PoolKind::Average>},
    {"MaxPool3D", lower_pool_3d<PoolKind::Max>},
    {"RESIZE_BILINEAR", lower_resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", lower_resize_nearest},
};

}  // namespace

OperatorRules pooling_rules() { return kRules; }

}  // namespace ferrule::tflite
