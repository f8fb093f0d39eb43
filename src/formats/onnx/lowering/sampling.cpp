#include "ferrule/ops/sampling.h"

#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "ops/convolution.h"
#include "tensor/elements.h"

namespace ferrule::onnx {
namespace {

Term lower_grid_sample(Lowering& node) {
  using enum Interpolation;
  const GridSample op{
      node.choice<Interpolation>(
          "mode",
          {{"linear", Linear}, {"bilinear", Linear}, {"nearest", Nearest}, {"cubic", Cubic}, {"bicubic", Cubic}}),
      node.choice<GridPadding>(
          "padding_mode",
          {{"zeros", GridPadding::Zeros}, {"border", GridPadding::Border}, {"reflection", GridPadding::Reflection}}),
      node.flag("align_corners") ? GridUnits::Centers : GridUnits::Edges};
  return node.input(0).channels_last().then(op, {node.input(1)}).channels_first();
}

Term lower_affine_grid(Lowering& node) {
  const Term theta = node.input(0);
  const int64_t rank = theta.dim(1).number();
  const bool align_corners = node.flag("align_corners");
  require(rank <= 3 && node.input(1).dim(0) == rank + 2, "the size does not suit theta of shape ", theta->shape);

  // Column k of theta, as [batch, 1..., rank], multiplies the coordinate along the k-th axis from the end.
  const auto column = [&](int64_t k) { return theta.slice(2, k, k + 1).squeeze({2}).unsqueeze(iota(1, 1 + rank)); };
  Term grid = column(rank);
  for (int64_t k = 0; k < rank; ++k) {
    const Term count = node.input(1).slice(0, rank + 1 - k, rank + 2 - k);
    const Term size = count.cast(theta.type());
    const Term doubled = count.range().cast(theta.type()) * 2.0;
    const Term coordinates =
        align_corners ? doubled / (size - 1.0).binary(BinaryKind::Max, 1.0) : (doubled + 1.0) / size;
    grid = grid + (coordinates - 1.0).with_trailing_axes(k + 2) * column(k);
  }
  return grid;
}

/// [outputs..., taps, spatial rank]: the pixel that each tap of a plain convolution reads.
Tensor tap_positions(const Window& window, const Shape& outputs, const Shape& kernel) {
  Reals positions;
  for_each_index(outputs, [&](const Shape& output) {
    for_each_index(kernel, [&](const Shape& tap) {
      for (size_t axis = 0; axis < kernel.size(); ++axis) {
        const int64_t pixel = output[axis] * window.stride(axis) + tap[axis] * window.dilation(axis);
        positions.push_back(static_cast<double>(pixel - window.pad_begin(axis)));
      }
    });
  });
  Shape shape = outputs;
  shape.push_back(element_count(kernel));
  shape.push_back(std::ssize(kernel));
  return tensor_of_reals(DataType::Float32, shape, positions);
}

/// Samples the input for every tap, which leaves a pointwise convolution to do.
Term lower_deform_conv(Lowering& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  const Term offsets = node.input(2);
  require(x.rank() >= 3 && weights.rank() == x.rank() && offsets.rank() == x.rank(), "the operands differ in rank");
  const auto rank = static_cast<int64_t>(x.rank()) - 2;
  const int64_t sets = node.integer("offset_group", 1);
  const Window window = read_window(node, rank);
  node.ignore("kernel_shape");
  Shape kernel;
  Shape outputs;
  for (int64_t axis = 0; axis < rank; ++axis) {
    kernel.push_back(weights.dim(2 + axis).number());
    outputs.push_back(offsets.dim(2 + axis).number());
    require(!conflict(window.output_size(axis, x.dim(2 + axis), kernel.back()), outputs.back()), "offsets of shape ",
            offsets->shape, " do not suit an input of shape ", x->shape);
  }

  // Each set of offsets, with the channels that it moves, becomes an image of the batch.
  const auto by_set = [&](Term operand) { return operand.unflatten(1, {sets, -1}).flatten(0, 2).channels_last(); };
  const Term shifts = by_set(offsets).cast(DataType::Float32).unflatten(-1, {element_count(kernel), rank});
  const Term grid = shifts + node.constant(tap_positions(window, outputs, kernel));
  Term samples = by_set(x).then(GridSample{.units = GridUnits::Pixels}, {grid.slice(-1, -1, INT64_MIN, -1)});
  if (node.has_input(4)) samples = samples * by_set(node.input(4)).unsqueeze({-1});

  // To [batch, outputs..., channels * taps], the order of the weights.
  const Term columns =
      samples.move_axis(-1, -2).unflatten(0, {-1, sets}).move_axis(1, 1 + rank).flatten(1 + rank, 4 + rank);
  const Term pointwise = weights.flatten(1, 2 + rank).unsqueeze(iota(1, 1 + rank));
  return columns.then(Conv{.groups = node.integer("group", 1)}, {pointwise, node.optional_input(3)}).channels_first();
}

/// Where `count` samples lie between two edges that are given as fractions of `last`: [boxes, count].
Term spread(Term from, Term to, Term count, Term last) {
  const Term intervals = count.cast(from.type()) - 1.0;
  const Term steps = count.range().cast(from.type()) * ((to - from) * last / intervals.binary(BinaryKind::Max, 1.0));
  return intervals.binary(BinaryKind::Equal, 0.0).select((from + to) * 0.5 * last, from * last + steps);
}

Term lower_crop_and_resize(Lowering& node) {
  using enum BinaryKind;
  const Term x = node.input(0).channels_last();
  require(x.rank() == 4, "the input has shape ", node.input(0)->shape, ", but needs 4 axes");
  const Term boxes = node.input(1);
  const Term counts = node.input(3).cast(DataType::Int64);
  const bool nearest = node.choice<bool>("mode", {{"bilinear", false}, {"nearest", true}});
  const auto along = [&](int64_t axis) {
    const Term last = x.size(1 + axis).cast(boxes.type()) - 1.0;
    const Term wanted = spread(boxes.slice(1, axis, axis + 1), boxes.slice(1, axis + 2, axis + 3),
                               counts.slice(0, axis, axis + 1), last)
                            .unsqueeze({2 - axis, 3});
    const Term held = wanted.binary(Max, 0.0).binary(Min, last);
    return std::pair(nearest ? (held + 0.5).unary(UnaryKind::Floor) : held, held.binary(Equal, wanted));
  };
  const auto [rows, row_inside] = along(0);
  const auto [columns, column_inside] = along(1);

  // The images are stacked into one, so that no box needs a copy of its own.
  const Term tops = (node.input(2).cast(DataType::Int64) * x.size(1)).cast(boxes.type()).with_trailing_axes(4);
  const Term inside = row_inside.binary(And, column_inside);
  const Term grid = columns.expand(inside.sizes()).concat(3, {(rows + tops).expand(inside.sizes())});
  const Term samples =
      x.flatten(0, 2).unsqueeze({0}).then(GridSample{.units = GridUnits::Pixels}, {grid.flatten(0, 2).unsqueeze({0})});
  const Term crops = samples.reshape(inside.sizes(0, 3).concat(0, {x.size(3)}));
  return inside.select(crops, crops.scalar(node.real("extrapolation_value", 0))).channels_first();
}

constexpr Operator kOperators[] = {
    {"com.microsoft.CropAndResize", lower_crop_and_resize},
    {"AffineGrid", lower_affine_grid},
    {"DeformConv", lower_deform_conv},
    {"GridSample", lower_grid_sample},
    {"com.microsoft.GridSample", lower_grid_sample},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kOperators; }

}  // namespace ferrule::onnx
