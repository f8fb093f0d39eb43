// Operators that look at a whole row before they give any result for it.

#include <algorithm>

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
    return commands.input_or(node, index, DataType::Float32, absent).broadcast(x.shape());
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
