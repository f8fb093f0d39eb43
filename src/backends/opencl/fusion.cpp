#include "fusion.h"

#include <algorithm>

#include "ferrule/ops/movement.h"
#include "source/epilogue.h"

namespace ferrule::opencl {
namespace {

// A device limits the bytes of a kernel's arguments, to as few as 1024. These are upper bounds.
constexpr size_t kKernelBytes = 400;
constexpr size_t kNodeBytes = 16;
size_t operand_bytes(const Value& value) { return 32 + 8 * value.shape.size(); }

/// When a value exists: in a group's registers, or only after the group, as a view.
struct Moment {
  size_t group = 0;
  bool is_view = false;
  auto operator<=>(const Moment&) const = default;
};

}  // namespace

std::vector<size_t> count_uses(const Subgraph& subgraph) {
  std::vector<size_t> uses(subgraph.values.size());
  for (const Value* output : subgraph.outputs) ++uses[output->id];
  for (const Node& node : subgraph.nodes) {
    for (const Value* input : node.inputs) {
      if (input) ++uses[input->id];
    }
  }
  return uses;
}

std::vector<Group> fuse(const Subgraph& subgraph, const DeviceTraits& device) {
  const std::vector<size_t> uses = count_uses(subgraph);
  std::vector<Moment> moments(subgraph.values.size());
  std::vector<Group> groups(1);
  std::vector<size_t> argument_bytes(1);
  for (size_t position = 0; position < subgraph.nodes.size(); ++position) {
    const Node& node = subgraph.nodes[position];
    const Value& result = node.output();
    Moment last;
    for (const Value* input : node.inputs) last = input ? std::max(last, moments[input->id]) : last;

    size_t bytes = kNodeBytes;
    for (const Value* input : node.inputs) {
      if (input && (moments[input->id] != last || uses[input->id] > 1)) bytes += operand_bytes(result);
    }
    const Node* head = last.group == 0 ? nullptr : &subgraph.nodes[groups[last.group].nodes.front()];
    // A Concat is a launch for each part, or none at all.
    if (is_elementwise(node) && head && !last.is_view && !head->as<Concat>() && head->output().shape == result.shape &&
        argument_bytes[last.group] + bytes <= device.parameter_bytes) {
      groups[last.group].nodes.push_back(position);
      argument_bytes[last.group] += bytes;
      moments[result.id] = last;
    } else if (node.is_view()) {
      groups[last.group].views.push_back(position);
      moments[result.id] = {last.group, true};
    } else {
      moments[result.id] = {groups.size()};
      groups.push_back({{position}});
      argument_bytes.push_back(kKernelBytes);
    }
  }
  return groups;
}

}  // namespace ferrule::opencl
