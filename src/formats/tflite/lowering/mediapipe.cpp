#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ferrule/ops/sampling.h"
#include "formats/tflite/file/flex_map.h"
#include "formats/tflite/lowering/window.h"
#include "ops/pooling.h"

// MediaPipe's custom operators. Its transposed convolution is with the other convolutions.
namespace ferrule::tflite {
namespace {

using enum BinaryKind;

struct PoolOptions {
  StructPadding padding;
  int32_t stride_width, stride_height, kernel_width, kernel_height, activation;

  Ints kernel() const {
    constexpr int32_t kLargest = 16;
    const Ints sizes{kernel_height, kernel_width};
    require(std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= kLargest, "a kernel of ", sizes,
            " is not supported");
    return sizes;
  }
};

/// Output 1 says which tap of each window is the largest, as a float that is 0.1 above the number.
void lower_max_pool_with_argmax(Lowering& op) {
  const auto options = struct_options<PoolOptions>(op);
  const Term x(op.graph, image_input(op, 0));
  const Pool pool{PoolKind::Max, options.kernel(),
                  window_of(is_same(options.padding), {options.stride_height, options.stride_width})};
  op.set_output(activate(op.graph, x.then(pool), activation_of(options.activation)), 0);

  Term taps = x;
  for (const int64_t axis : {2, 1}) {
    taps = windows_along(taps, axis, pool.window.along(axis - 1, x.dim(axis).number(), pool.kernel[axis - 1]),
                         x.scalar(-kInfinity));
  }
  const Term largest = taps.move_axis(2, 3).flatten(3, 5).then(ArgReduce{3}).squeeze({3});
  op.set_output(largest.cast(DataType::Float32) + 0.1, 1);
}

/// Puts each value back at the tap that input 1 names, among zeros.
void lower_max_unpooling(Lowering& op) {
  const auto options = struct_options<PoolOptions>(op);
  const Ints kernel = options.kernel();
  require(kernel == Ints{options.stride_height, options.stride_width}, "the strides must be the kernel's sizes");
  const auto spread = [&](size_t index) { return Term(op.graph, image_input(op, index)).unsqueeze({2, 4}); };
  const Term x = spread(0);
  const Term taps = x.ints(iota(0, kernel[0] * kernel[1])).reshape({kernel[0], 1, kernel[1], 1}).cast(x.type());
  const Term chosen = spread(1).unary(UnaryKind::Floor).binary(Equal, taps);
  op.set_output(chosen.select(x, x.scalar(0)).flatten(3, 5).flatten(1, 3));
}

void lower_resampler(Lowering& op) {
  op.set_output(op.compute(GridSample{.units = GridUnits::Pixels}, {image_input(op, 0), image_input(op, 1)}));
}

// The rest crop a region round some landmarks, and map what is found in it back. A map of the plane is a 4 by 4 matrix.

void require_second_version(const Lowering& op) {
  require(op.record.version == 2, "version ", op.record.version, " is not supported; version 2 is");
}

Term pair_of(Graph& graph, double x, double y) {
  return {graph, graph.constant(tensor_of_reals(DataType::Float32, {2}, {x, y}))};
}

/// Maps `points` [..., 2] by the matrix at input 1.
Term mapped(const Lowering& op, Term points) {
  const Term rows = op.term(1).reshape({4, 4}).slice(0, 0, 2);
  return points.matmul(rows.slice(1, 0, 2).transpose({1, 0})) + rows.slice(1, 3, 4).squeeze({1});
}

/// The width and height of the crop.
Ints crop_size(const FlexMap& options) {
  const Ints size{options.integer("output_width"), options.integer("output_height")};
  require(size[0] > 0 && size[1] > 0, "the output's size ", size, " is not positive");
  return size;
}

/// The map from a crop's pixels to the image's. The crop is turned so that two landmarks lie at a given angle, and
/// bounds a subset of the landmarks.
void lower_landmarks_to_matrix(Lowering& op) {
  require_second_version(op);
  const FlexMap options(op.record.custom_options);
  const Term points = op.term(0).reshape({-1, 3}).slice(1, 0, 2);
  const auto pick = [&](const Ints& indices) {
    require(!indices.empty() && std::ranges::min(indices) >= 0 && std::ranges::max(indices) < points.dim(0).number(),
            "the landmarks ", indices, " are not among the ", points.dim(0), " that there are");
    return points.gather(0, points.ints(indices));
  };
  const Term way = pick({options.integer("right_rotation_idx")}) - pick({options.integer("left_rotation_idx")});
  const Term angle = way.slice(1, 1, 2).binary(Atan2, way.slice(1, 0, 1)) - options.real("target_rotation_radians", 0);
  const Term cos = angle.unary(UnaryKind::Cos);
  const Term sin = angle.unary(UnaryKind::Sin);
  const Term rotation = cos.concat(1, {sin * -1.0}).concat(0, {sin.concat(1, {cos})});

  const Term upright = pick(options.integers("subset_idxs")).matmul(rotation);
  const Term lowest = upright.reduce(ReduceKind::Min, {0});
  const Term highest = upright.reduce(ReduceKind::Max, {0});
  const Term extent = (highest - lowest) * pair_of(op.graph, options.real("scale_x"), options.real("scale_y"));
  const Term corner = rotation.matmul(((lowest + highest - extent) / 2.0).transpose({1, 0}));
  const Term linear = rotation * extent / points.ints(crop_size(options)).cast(points.type());

  const Term upper = linear.then(Pad{{1}}, {points.ints({0, 1})}).concat(1, {corner});
  Value* lower = op.graph.constant(tensor_of_reals(points.type(), {2, 4}, {0, 0, 1, 0, 0, 0, 0, 1}));
  op.set_output(upper.concat(0, {lower}).unsqueeze({0}));
}

/// A third coordinate is kept.
void lower_transform_landmarks(Lowering& op) {
  require_second_version(op);
  const Term landmarks = op.term(0);
  op.set_output(mapped(op, landmarks.slice(-1, 0, 2)).concat(-1, {landmarks.slice(-1, 2, INT64_MAX)}));
}

/// Samples the crop. A pixel whose centre is beyond those of the image's outermost pixels is 0.
void lower_transform_tensor(Lowering& op) {
  require_second_version(op);
  const Term x(op.graph, image_input(op, 0));
  const Ints size = crop_size(FlexMap(op.record.custom_options));
  const auto centres = [&](int64_t count) { return (x.ints({count}).range().cast(x.type()) + 0.5).unsqueeze({1}); };
  const Term pixels =
      centres(size[0]) * pair_of(op.graph, 1, 0) + (centres(size[1]) * pair_of(op.graph, 0, 1)).unsqueeze({1});
  const Term grid = mapped(op, pixels.unsqueeze({0})) - 0.5;
  const Term last = x.size(2).concat(0, {x.size(1)}).cast(x.type()) - 1.0;
  const Term inside = grid.binary(Min, last - grid).reduce(ReduceKind::Min, {3});
  const Term samples = x.then(GridSample{.units = GridUnits::Pixels}, {grid});
  op.set_output(inside.binary(Less, 0.0).select(x.scalar(0), samples));
}

constexpr OperatorRule kRules[] = {
    {"MaxPoolingWithArgmax2D", lower_max_pool_with_argmax, "MediaPipe"},
    {"MaxUnpooling2D", lower_max_unpooling, "MediaPipe; the strides must be the kernel's sizes"},
    {"Resampler", lower_resampler, "MediaPipe"},
    {"Landmarks2TransformMatrix", lower_landmarks_to_matrix, "MediaPipe, version 2"},
    {"TransformLandmarks", lower_transform_landmarks, "MediaPipe, version 2"},
    {"TransformTensorBilinear", lower_transform_tensor, "MediaPipe, version 2"},
};

}  // namespace

OperatorRules mediapipe_rules() { return kRules; }

}  // namespace ferrule::tflite
