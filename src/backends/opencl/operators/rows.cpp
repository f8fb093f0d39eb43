// Operators that look at a whole row before they give any result for it.

#include <algorithm>
#include <cmath>

#include "ferrule/ops.h"
#include "operators/operators.h"

namespace ferrule::opencl {
namespace {

/// The frame whose columns are these axes.
Frame frame_over(const Ints& axes, size_t rank) {
  Frame frame{rank - axes.size()};
  for (int64_t axis = 0; axis < static_cast<int64_t>(rank); ++axis) frame.order.push_back(axis);
  std::ranges::stable_partition(frame.order, [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  if (std::ranges::is_sorted(frame.order)) frame.order.clear();
  return frame;
}

/// Adds the `shape` of kernels/team.cl, and the grid that goes with it.
Launch& with_teams(Launch& launch, const Place& x, const Frame& frame, const DeviceTraits& device) {
  // Fewer neighbours than this would not fill a cache line with one load each.
  constexpr int64_t kCoalescedMembers = 4;
  const Tensor view = frame.apply(x).view;
  const int64_t rows = product(view.shape(), 0, frame.split);
  const int64_t length = view.size() / rows;
  const std::vector<Run> columns = runs_of(view, frame.split, view.rank());
  const bool interleaved = columns.empty() || columns.front().stride != 1;
  // Each member adds up all the others' totals, so a team larger than the root of the length gains nothing.
  int64_t members = 1;
  while (members < device.largest_group && members * members <= length / 2 &&
         (rows * members < device.occupancy || (!interleaved && members < kCoalescedMembers))) {
    members *= 2;
  }
  launch.team = members;
  return launch.with(Int4{narrow(rows), narrow(length), narrow(members), interleaved}).over(rows * members);
}

/// An optional input, or a constant in its place.
Place input_or(CommandWriter& commands, const Node& node, size_t index, DataType type, double absent) {
  if (node.input(index)) return commands.place(*node.input(index));
  const Tensor number(type, {});
  copy(Tensor(DataType::Float64, {}, &absent), number);
  return commands.constant(upload(commands.device(), number, number.type()));
}

void write_attention_weights(CommandWriter& commands, const Node& node, const Place& products, const Place& weights) {
  using enum Attention::Input;
  const Attention& op = *node.as<Attention>();
  const Shape& shape = products.shape();
  const Frame frame = Frame::of(shape);
  const auto mask = [&](size_t index, DataType type, double absent) {
    return input_or(commands, node, index, type, absent).broadcast(shape);
  };
  // A vector along one axis of the scores, as a number for each of their rows.
  const auto along = [&](size_t axis, size_t index, DataType type, double absent) {
    const Place given = input_or(commands, node, index, type, absent);
    Shape sizes(4, 1);
    sizes[axis] = given.view.size();
    return given.with(given.view.reshape(sizes)).broadcast({shape[0], shape[1], shape[2], 1});
  };
  const auto window = [](int64_t places) { return static_cast<int32_t>(std::min<int64_t>(places, INT32_MAX)); };
  Launch launch("attention_weights");
  launch.input("products", products, frame)
      .input("bias", mask(kBias, DataType::Float32, 0), frame)
      .input("visible", mask(kVisible, DataType::Bool, 1), frame, Reading::Stored)
      .input("lengths", along(0, kLengths, DataType::Int32, INT32_MAX), frame, Reading::Stored)
      .input("positions", along(0, kPositions, DataType::Int32, 0), frame, Reading::Stored)
      .input("sinks", along(1, kSinks, DataType::Float32, -HUGE_VAL), frame);
  with_teams(launch.output(Epilogue::store(weights), frame), products, frame, commands.device().traits());
  const Int4 band{narrow(shape[2]), window(std::max<int64_t>(op.left_window, -1)),
                  window(std::max<int64_t>(op.look_ahead(), -1)), node.input(kPositions) != nullptr};
  commands.add(launch.with(band, op.scale, op.softcap, op.hidden_score, op.zero_masked_rows, op.zero_nan_weights));
}

std::pair<std::string_view, float> operator_and_neutral(ReduceKind kind) {
  switch (kind) {
    case ReduceKind::Sum:
    case ReduceKind::Mean: return {"Add", 0};
    case ReduceKind::Product: return {"Mul", 1};
    case ReduceKind::Min: return {"Min", kInfinity};
    case ReduceKind::Max:
    case ReduceKind::LogSumExp: break;
  }
  return {"Max", -kInfinity};
}

}  // namespace

void write_softmax(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const Softmax& softmax = *node.as<Softmax>();
  const Place x = commands.place(*node.input(0));
  const Frame frame = frame_over({softmax.axis}, x.view.rank());
  Launch launch("softmax");
  with_teams(launch.input("x", x, frame).output(epilogue, frame), x, frame, commands.device().traits());
  commands.add(launch.with(softmax.beta, softmax.log));
}

void write_normalize(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const Normalize& normalize = *node.as<Normalize>();
  const Place x = commands.place(*node.input(0));
  const auto optional_input = [&](size_t index, float absent) {
    return input_or(commands, node, index, DataType::Float32, absent).broadcast(x.shape());
  };
  const Frame frame = frame_over(normalize.axes, x.view.rank());
  Launch launch("normalize");
  launch.input("x", x, frame).input("scale", optional_input(1, 1), frame).input("bias", optional_input(2, 0), frame);
  with_teams(launch.output(epilogue, frame), x, frame, commands.device().traits());
  commands.add(launch.with(normalize.epsilon, normalize.center));
}

void write_reduce(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const Reduce& reduce = *node.as<Reduce>();
  const Place x = commands.place(*node.input(0));
  const Frame frame = frame_over(reduce.axes, x.view.rank());
  const auto [name, neutral] = operator_and_neutral(reduce.kind);
  const int64_t divisor = reduce.kind == ReduceKind::Mean ? x.view.size() / element_count(node.output().shape) : 1;
  Launch launch("reduce");
  launch.define("OPERATOR", name).define("LOG_SUM_EXP", reduce.kind == ReduceKind::LogSumExp).input("x", x, frame);
  with_teams(launch.output(epilogue, frame), x, frame, commands.device().traits());
  commands.add(launch.with(neutral, static_cast<float>(divisor)));
}

/// Heads that share keys and values are neighbours, so their queries are simply more rows of one product.
void write_attention(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const Shape& result = node.output().shape;
  const int64_t keys = node.input(Attention::kValues)->shape[2];
  const auto operand = [&](size_t index, int64_t rows) {
    const Place x = commands.place(*node.input(index));
    return x.broadcast({result[0], index == Attention::kQueries ? result[1] : x.shape()[1], rows, x.shape()[3]});
  };
  const Place k = operand(Attention::kKeys, keys);
  const Place v = operand(Attention::kValues, keys);
  const Shape shape{result[0], result[1], result[2], keys};

  const Place products = commands.padded_temporary(DataType::Float32, shape);
  write_batched_product(commands, operand(Attention::kQueries, result[2]), k.with(k.view.permute(Ints{0, 1, 3, 2})),
                        Epilogue::store(products));
  const Place weights = commands.padded_temporary(DataType::Float32, shape);
  write_attention_weights(commands, node, products, weights);
  const bool hides =
      node.as<Attention>()->is_banded() || node.input(Attention::kVisible) || node.input(Attention::kLengths);
  if (!hides) return write_batched_product(commands, weights, v, epilogue);

  const Place sums = commands.padded_temporary(DataType::Float32, result);
  write_batched_product(commands, weights, v, Epilogue::store(sums));
  const Frame frame = Frame::of(result);
  const int64_t rows = product(result, 0, 3);
  commands.add(Launch("attention_results")
                   .input("sums", sums, frame)
                   .input("weights", weights, frame)
                   .input("values", v, frame)
                   .output(epilogue, frame)
                   .with(rows, result[3], keys, result[1] / v.shape()[1] * result[2])
                   .over(ceil_div(result[3], 4), rows));
}

void write_rotary(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const Place x = commands.place(*node.input(0));
  const Frame frame = Frame::of(x.shape());
  const int64_t rows = product(x.shape(), 0, frame.split);
  Shape angles = x.shape();
  angles.back() = node.input(1)->shape.back();
  commands.add(Launch("rotary")
                   .input("x", x, frame)
                   .input("cosines", commands.place(*node.input(1)).broadcast(angles), frame)
                   .input("sines", commands.place(*node.input(2)).broadcast(angles), frame)
                   .output(epilogue, frame)
                   .with(rows, x.shape().back(), angles.back(), node.as<Rotary>()->interleaved)
                   .over(ceil_div(x.shape().back(), 4), rows));
}

}  // namespace ferrule::opencl
