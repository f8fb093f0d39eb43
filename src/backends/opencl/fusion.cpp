#include "fusion.h"

#include <algorithm>

#include "ferrule/ops/attention.h"
#include "ferrule/ops/movement.h"
#include "operators/operators.h"

namespace ferrule::opencl {
namespace {

// A device limits the count of a kernel's arguments, to as few as 128. These are upper bounds.
constexpr size_t kNodeArguments = 4;
size_t operand_arguments(const Value& value) { return 6 + 2 * value.shape.size(); }
size_t kernel_arguments(const Node& node) {
  // A product has tables beside its inputs.
  constexpr size_t kOwn = 16;
  constexpr size_t kTables = 16;
  constexpr size_t kOfAttention = 96;
  if (node.as<Attention>()) return kOfAttention;
  size_t count = kOwn + operand_arguments(node.output()) + (is_product(node) ? kTables : 0);
  for (const Value* input : node.inputs) count += input ? operand_arguments(*input) : 0;
  return count;
}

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
  std::vector<size_t> arguments(1);
  for (size_t position = 0; position < subgraph.nodes.size(); ++position) {
    const Node& node = subgraph.nodes[position];
    const Value& result = node.output();
    Moment last;
    for (const Value* input : node.inputs) last = input ? std::max(last, moments[input->id]) : last;

    size_t count = kNodeArguments;
    for (const Value* input : node.inputs) {
      if (input && (moments[input->id] != last || uses[input->id] > 1)) count += operand_arguments(result);
    }
    const Node* head = last.group == 0 ? nullptr : &subgraph.nodes[groups[last.group].nodes.front()];
    // These two are a launch for each part, or none at all.
    const bool takes_chain = head && !head->as<Concat>() && !head->as<UpdateCache>();
    if (is_elementwise(node) && takes_chain && !last.is_view && head->output().shape == result.shape &&
        arguments[last.group] + count <= device.most_arguments) {
      groups[last.group].nodes.push_back(position);
      arguments[last.group] += count;
      moments[result.id] = last;
    } else if (node.is_view()) {
      groups[last.group].views.push_back(position);
      moments[result.id] = {last.group, true};
    } else {
      moments[result.id] = {groups.size()};
      groups.push_back({{position}});
      arguments.push_back(kernel_arguments(node));
    }
  }
  return groups;
}

}  // namespace ferrule::opencl
