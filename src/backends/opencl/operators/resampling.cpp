// Resize, Pad, Tile and Gather are all one thing: along some axes, each output position mixes a few input positions.

#include <algorithm>

#include "ferrule/ops.h"
#include "operators/operators.h"

namespace ferrule::opencl {
namespace {

using backend::Taps;

/// Positions 0, 1 and so on, which start again after `period`.
Taps repeating_taps(size_t axis, int64_t count, int64_t period) {
  Taps taps{.axis = axis, .weights = std::vector<double>(count, 1)};
  for (int64_t k = 0; k < count; ++k) taps.positions.push_back(k % period);
  return taps;
}

/// Of a Gather whose indices are constant. Those that count from the end are resolved.
Taps gather_taps(const Node& node) {
  const auto axis = static_cast<size_t>(node.as<Gather>()->axis);
  const Tensor indices = converted(node.input(1)->constant, DataType::Int64);
  Taps taps{.axis = axis, .weights = std::vector<double>(indices.size(), 1)};
  for (const int64_t index : std::span(indices.data<int64_t>(), taps.weights.size())) {
    taps.positions.push_back(index < 0 ? index + node.input(0)->shape[axis] : index);
  }
  return taps;
}

/// For the axes that change, in their order.
std::vector<Taps> taps_of(const Node& node) {
  if (node.as<Gather>()) return {gather_taps(node)};
  const Shape& input = node.input(0)->shape;
  std::vector<Taps> all = backend::taps(node);
  for (size_t axis = 0; node.as<Tile>() && axis < input.size(); ++axis) {
    all.push_back(repeating_taps(axis, node.output().shape[axis], input[axis]));
  }
  std::erase_if(all, [&](const Taps& taps) {
    const int64_t size = input[taps.axis];
    return taps.width == 1 && taps.positions == repeating_taps(taps.axis, size, size).positions;
  });
  std::ranges::sort(all, {}, &Taps::axis);
  return all;
}

float fill_of(const Node& node) {
  if (const auto* resize = node.as<Resize>()) return resize->extrapolation;
  const Value* value = node.as<Pad>() ? node.input(2) : nullptr;
  return value ? *converted(value->constant, DataType::Float32).data<float>() : 0;
}

int64_t output_size(const Taps& taps) { return std::ssize(taps.positions) / taps.width; }

/// `axes` are one, or two neighbours.
void add_pass(CommandWriter& commands, const Place& x, std::span<const Taps> axes, float fill,
              const Epilogue& epilogue) {
  // A lone axis is paired with a dummy, whose one tap comes first in the tables.
  Ints positions{0};
  std::vector<double> weights{1};
  std::array<Int4, 2> sizes{Int4{1, 1, 1, 0}};
  for (size_t k = 0; k < axes.size(); ++k) {
    const Taps& taps = axes[k];
    sizes[k + 2 - axes.size()] = {narrow(x.shape()[taps.axis]), narrow(output_size(taps)), narrow(taps.width),
                                  narrow(std::ssize(positions))};
    positions.insert(positions.end(), taps.positions.begin(), taps.positions.end());
    weights.insert(weights.end(), taps.weights.begin(), taps.weights.end());
  }
  const auto table = [&](const Tensor& numbers, DataType type) {
    return commands.constant(upload(commands.device(), numbers, type));
  };
  const size_t split = axes.back().axis + 1;
  const int64_t columns = product(x.shape(), split, x.view.rank());
  const Tensor& result = epilogue.writes.front().place.view;
  const int64_t rows = result.size() / columns;
  commands.add(
      Launch("resample")
          .input("x", x, {split})
          .input("positions", table(tensor_of(DataType::Int64, positions), DataType::Int32), {}, Reading::Stored)
          .input("weights", table(tensor_of(DataType::Float64, weights), DataType::Float32), {})
          .output(epilogue, {result.rank() - (x.view.rank() - split)})
          .with(sizes[0], sizes[1], rows, columns, fill)
          .over(ceil_div(columns, 4), rows));
}

}  // namespace

std::string resampling_refusal(const Node& node) {
  if (!is_real(node.input(0)->type) || !is_real(node.output().type)) return "it takes no plain integers";
  if (node.input(2) && !node.input(2)->constant) return "input 2 is no constant";
  const auto* gather = node.as<Gather>();
  if (!gather) return {};
  // A kernel could not report a bad index. Nor does a large table repay being uploaded.
  const int64_t size = node.input(0)->shape[gather->axis];
  if (!node.input(1)->constant || gather->batch_axes > 0 || size == Axis::kFree) {
    return "it gathers only at constant indices, along a fixed axis";
  }
  const auto is_inside = [&](int64_t position) { return position >= 0 && position < size; };
  return std::ranges::all_of(gather_taps(node).positions, is_inside) ? "" : "an index is out of range";
}

void write_resampling(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const std::vector<Taps> all = taps_of(node);
  Place x = commands.place(*node.input(0));
  if (all.empty()) return commands.map(x, epilogue);
  for (std::span<const Taps> rest = all;;) {
    const std::span<const Taps> axes = rest.first(rest.size() > 1 && rest[1].axis == rest[0].axis + 1 ? 2 : 1);
    rest = rest.subspan(axes.size());
    if (rest.empty()) return add_pass(commands, x, axes, fill_of(node), epilogue);
    Shape shape = x.shape();
    for (const Taps& taps : axes) shape[taps.axis] = output_size(taps);
    const Place between = commands.temporary(DataType::Float32, shape);
    add_pass(commands, x, axes, fill_of(node), Epilogue::store(between));
    x = between;
  }
}

}  // namespace ferrule::opencl
