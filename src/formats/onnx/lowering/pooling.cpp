#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "tensor/elements.h"

namespace ferrule::onnx {
namespace {

Pool read_pool(Lowering& node, PoolKind kind) {
  Pool pool{kind, node.integers("kernel_shape")};
  pool.window = read_window(node, pool.kernel.size());
  // With auto_pad, the formula for the output's size is the same in both modes.
  pool.window.ceil =
      node.flag("ceil_mode") && pool.window.padding == Padding::Explicit && node.string("auto_pad", "") != "VALID";
  return pool;
}

/// [places, taps]: the row-major position in an image of `sizes` that each tap of each window reads; -1 for padding.
Tensor window_positions(const Window& window, const Shape& sizes, const Shape& kernel) {
  require(kernel.size() == sizes.size(), "a kernel of shape ", kernel, " does not suit an image of shape ", sizes);
  element_count(sizes);  // Rejects the sizes whose positions would overflow.
  WindowAxes axes;
  Shape places;
  for (size_t a = 0; a < sizes.size(); ++a) {
    axes.push_back(window.along(a, sizes[a], kernel[a]));
    places.push_back(axes[a].output);
  }
  const Tensor table(DataType::Int64, {element_count(places), element_count(kernel)});
  auto* next = table.data<int64_t>();
  std::fill_n(next, table.size(), -1);
  for_each_place(axes, [&](const Shape& place) {
    for_each_tap(axes, place, [&](int64_t tap, int64_t pixel) { next[tap] = pixel; });
    next += table.shape()[1];
  });
  return table;
}

/// Where the maxima lie in the flattened `x`. They are found again, as the IR's Pool does not say.
Term max_pool_indices(Lowering& node, const Pool& pool, Term x, bool column_major) {
  const Shape sizes(to_shape(Dims(x->shape.begin() + 2, x->shape.end())));
  const Tensor table = window_positions(pool.window, sizes, Shape(pool.kernel));
  // A tap in the padding becomes one more on the window's last pixel. Ties go to the lowest position, so it never wins.
  const Term taps = node.constant(table);
  const Term pixels = taps.binary(BinaryKind::Less, 0).select(taps.reduce(ReduceKind::Max, {1}), taps);
  const Term seen = x.flatten(2, std::ssize(x->shape)).gather(2, pixels);
  const Term beaten = seen.binary(BinaryKind::Less, seen.reduce(ReduceKind::Max, {3}));
  const auto area = static_cast<double>(element_count(sizes));
  Term winners = beaten.select(pixels.scalar(area), pixels).reduce(ReduceKind::Min, {3});
  if (column_major) {
    Ints reversed = iota(0, std::ssize(sizes));
    std::reverse(reversed.begin(), reversed.end());
    const Term renumbered = pixels.scalar(area).range().reshape(
        Ints(std::make_reverse_iterator(sizes.end()), std::make_reverse_iterator(sizes.begin())));
    winners = renumbered.transpose(reversed).reshape(Ints{-1}).gather(0, winners);
  }
  const Term images = (x.size(0) * x.size(1)).range().reshape(x.sizes(0, 2));
  return winners + images.with_trailing_axes(4) * area;
}

Term lower_max_pool(Lowering& node) {
  const Term x = node.input(0);
  const Pool pool = read_pool(node, PoolKind::Max);
  const bool column_major = node.flag("storage_order");
  const Term y = x.channels_last().then(pool).channels_first();
  if (node.wants(1)) node.set_output(1, max_pool_indices(node, pool, x, column_major).reshape(y.sizes()));
  return y;
}

Term lower_average_pool(Lowering& node) { return average_pool(node, node.input(0).channels_last()).channels_first(); }

template <ReduceKind kKind>
Term lower_global_pool(Lowering& node) {
  return global_pool(kKind, node.input(0).channels_last()).channels_first();
}

Term lp_powers(Lowering& node) {
  return node.input(0)
      .channels_last()
      .unary(UnaryKind::Abs)
      .binary(BinaryKind::Pow, static_cast<double>(node.integer("p", 2)));
}

Term lp_root(Lowering& node, Term sums) {
  return sums.binary(BinaryKind::Pow, 1 / static_cast<double>(node.integer("p", 2))).channels_first();
}

Term lower_lp_pool(Lowering& node) {
  const Pool pool = read_pool(node, PoolKind::Average);
  // A sum is an average times the number of taps, once the padding covers any overhang and is counted.
  const Term powers = lp_powers(node);
  require(pool.kernel.size() + 2 == powers.rank(), "kernel_shape ", pool.kernel, " does not suit the input's rank");
  Ints before;
  Ints after;
  for (size_t a = 0; a < pool.kernel.size(); ++a) {
    const WindowAxis axis = pool.window.along(a, powers->shape[a + 1].number(), pool.kernel[a]);
    before.push_back(axis.pad_begin);
    after.push_back(std::max<int64_t>(axis.position(axis.output - 1, axis.kernel - 1) + 1 - axis.input, 0));
  }
  const Pool padded{PoolKind::Average, pool.kernel, {pool.window.strides, pool.window.dilations, before, after}, true};
  return lp_root(node, powers.then(padded) * static_cast<double>(element_count(Shape(pool.kernel))));
}

Term lower_global_lp_pool(Lowering& node) { return lp_root(node, global_pool(ReduceKind::Sum, lp_powers(node))); }

Term lower_max_unpool(Lowering& node) {
  const Term x = node.input(0);
  const Pool pool = read_pool(node, PoolKind::Max);
  require(pool.kernel.size() + 2 == x.rank(), "kernel_shape ", pool.kernel, " does not suit shape ", x->shape);
  Term sizes = x.sizes(0, 2);
  for (int64_t a = 0; a < std::ssize(pool.kernel); ++a) {
    const Window& window = pool.window;
    const Term starts = (x.size(a + 2) - 1.0) * node.ints({window.stride(a)});
    sizes = sizes.concat(
        0, {starts + node.ints({pool.kernel[a]}) - node.ints({window.pad_begin(a)}) - node.ints({window.pad_end(a)})});
  }
  if (node.has_input(2)) sizes = node.input(2);
  const Term zeros = x.scalar(0).expand(sizes).reshape(Ints{-1});
  return zeros.then(ScatterElements{}, {node.input(1).reshape(Ints{-1}), x.reshape(Ints{-1})}).reshape(sizes);
}

Term lower_col2im(Lowering& node) {
  const Shape sizes(node.constant_integers(1, "the image's shape"));
  const Shape kernel(node.constant_integers(2, "the block's shape"));
  const Term pixels = node.constant(window_positions(read_window(node, sizes.size()), sizes, kernel)).transpose({1, 0});
  const Term columns = node.input(0).unflatten(1, {-1, element_count(kernel)});
  require(columns.rank() == 4 && !conflict(columns.dim(3), pixels.dim(1)), "shape ", node.input(0)->shape,
          " does not hold ", pixels.dim(1), " blocks");
  // What falls in the padding goes to position -1, which is a spare one at the end.
  const Term zeros = columns.scalar(0).expand(columns.sizes(0, 2).concat(0, {node.ints({element_count(sizes) + 1})}));
  const Term sums = zeros.then(ScatterElements{2, ScatterMode::Add},
                               {pixels.expand(columns.sizes()).flatten(2, 4), columns.flatten(2, 4)});
  return sums.slice(2, 0, -1).unflatten(2, {sizes.begin(), sizes.end()});
}

constexpr Operator kOperators[] = {
    {"AveragePool", lower_average_pool},
    {"Col2Im", lower_col2im},
    {"GlobalAveragePool", lower_global_pool<ReduceKind::Mean>},
    {"GlobalLpPool", lower_global_lp_pool},
    {"GlobalMaxPool", lower_global_pool<ReduceKind::Max>},
    {"LpPool", lower_lp_pool},
    {"MaxPool", lower_max_pool},
    {"MaxUnpool", lower_max_unpool},
};

}  // namespace

Term average_pool(Lowering& node, Term x) {
  Pool pool = read_pool(node, PoolKind::Average);
  pool.count_padding = node.flag("count_include_pad");
  return x.then(pool);
}

Term global_pool(ReduceKind kind, Term x) { return x.reduce(kind, iota(1, std::ssize(x->shape) - 1)); }

std::span<const Operator> pooling_operators() { return kOperators; }

}  // namespace ferrule::onnx
