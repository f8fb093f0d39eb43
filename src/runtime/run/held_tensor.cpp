#include "runtime/run/held_tensor.h"

#include <algorithm>

#include "ferrule/backend.h"
#include "ferrule/ops/reshaping.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

void for_each_task_on(const Program& program, const Value* value, FunctionRef<void(const Task&)> visit) {
  const auto touches = [&](const Node* node) {
    return node == value->producer || (std::ranges::count(node->inputs, value) > 0 && !node->as<ShapeOf>());
  };
  for_each_task(program, [&](const Task& task) {
    if (std::ranges::any_of(task.compiled.nodes, touches)) visit(task);
  });
}

}  // namespace

StateKeeper keeper_of(const Program& program, size_t input, size_t output) {
  const Graph& graph = *program.graph;
  const Value* before = graph.inputs()[input];
  const Value* after = graph.outputs()[output];
  // A program with no plug-in is soon seen through.
  StateKeeper keeper;
  for (const Stage& stage : program.stages) {
    for (const Task& task : stage.tasks) {
      if (task.backend && !keeper) keeper = task.backend->state_keeper();
    }
  }
  if (!keeper || !after->producer || after->data || before->data) return {};
  if (std::ranges::count(graph.outputs(), before) > 0 || std::ranges::count(graph.outputs(), after) > 1) return {};
  bool is_alone = true;
  for (const Value* value : {before, after}) {
    for (const Use& use : value->uses) is_alone &= !use.node || !use.node->is_size_input(use.index);
    for_each_task_on(program, value,
                     [&](const Task& task) { is_alone &= task.backend && task.backend->state_keeper() == keeper; });
  }
  return is_alone ? keeper : nullptr;
}

const Task* find_host_task(const Program& program, const Value* value) {
  const Task* found = nullptr;
  for_each_task_on(program, value, [&](const Task& task) {
    if (!found && !(task.backend && task.backend->takes_device_memory())) found = &task;
  });
  return found;
}

const Binding& HeldTensor::resize(DataType type, const Shape& shape) {
  binding = {shape, buffer.reserve(byte_size(type, element_count(shape)))};
  return binding;
}

const Binding& HeldTensor::resize(DataType type, const Shape& shape, const StateKeeper& device) {
  if (!device) return resize(type, shape);
  const size_t bytes = std::max<size_t>(byte_size(type, element_count(shape)), 1);
  if (device != keeper || bytes > device_bytes) {
    const size_t ample = std::max(bytes, device_bytes + device_bytes / 4);
    device_memory = device->allocate(ample);
    device_bytes = ample;
    keeper = device;
  }
  binding = {shape, nullptr, device_memory.get()};
  return binding;
}

Tensor HeldTensor::on_host(const ElementType& type) const {
  if (!binding.device_handle) return {type, binding.shape, binding.data};
  Tensor tensor(type, binding.shape);
  if (tensor.size() > 0) keeper->copy({.device = binding.device_handle}, 0, {tensor.data()}, 0, tensor.byte_size());
  return tensor;
}

}  // namespace ferrule
