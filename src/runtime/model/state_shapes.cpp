#include "runtime/model/state_shapes.h"

#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ops/control_flow.h"
#include "runtime/compile/ports.h"

namespace ferrule {
namespace {

/// Whether a concatenation along `axis` makes `value`, perhaps in a branch, whose sizes the graph around it cannot see.
bool is_joined_along(const Value* value, size_t axis) {
  if (const auto* concat = produced_by<Concat>(value)) return concat->axis == static_cast<int64_t>(axis);
  if (!produced_by<If>(value)) return false;
  const auto position = std::ranges::find(value->producer->outputs, value) - value->producer->outputs.begin();
  return std::ranges::any_of(bodies_of(*value->producer),
                             [&](const Graph* branch) { return is_joined_along(branch->outputs()[position], axis); });
}

/// Settles the free axes of the tied inputs, by the surest evidence first.
class StateSizer {
 public:
  StateSizer(const EntryPoint& entry, const std::vector<std::optional<Shape>>& given)
      : entry_(entry), ports_(entry.declared().inputs), given_(given) {
    for (size_t k = 0; k < ports_.size(); ++k) {
      const size_t rank = ports_[k].shape ? ports_[k].shape->size() : 0;
      inputs_.push_back(given[k] ? TensorInfo{ports_[k].type, Dims(*given[k])} : general_info(ports_[k], rank));
    }
    if (!entry.general()) return;
    for (const Tie& tie : entry.general()->growing) {
      if (!given[tie.input]) inputs_[tie.input].shape[2] = 0;
    }
  }

  std::vector<Shape> shapes() && {
    if (has_open_axes()) settle_by_symbols(entry_.trace(inputs_));
    if (has_open_axes()) settle_by_trying_zero();
    settle_by_convention();
    std::vector<Shape> shapes;
    for (const Tie& tie : entry_.ties()) shapes.push_back(to_shape(inputs_[tie.input].shape));
    return shapes;
  }

 private:
  bool has_open_axes() const {
    return std::ranges::any_of(entry_.ties(), [&](const auto& tie) { return !all_known(inputs_[tie.input].shape); });
  }

  /// Calls `settle(tie, axis, its size)` for each that is still a symbol.
  template <class Settle>
  void for_each_open_axis(std::vector<TensorInfo>& inputs, Settle settle) const {
    for (const Tie& tie : entry_.ties()) {
      Dims& shape = inputs[tie.input].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!shape[axis].known()) settle(tie, axis, shape[axis]);
      }
    }
  }

  /// Null if there is no graph, or if the output does not have the input's rank.
  const Value* output_of(const std::optional<Graph>& graph, const Tie& tie) const {
    const Value* output = graph ? graph->outputs()[tie.output] : nullptr;
    return output && output->rank() == inputs_[tie.input].rank() ? output : nullptr;
  }

  static std::string_view name_of_axis(const Port& port, size_t axis) {
    return port.shape && axis < port.shape->size() ? std::string_view((*port.shape)[axis].name) : "";
  }

  /// The size of a given input's axis that has this name.
  std::optional<int64_t> size_named(std::string_view name) const {
    for (size_t k = 0; k < ports_.size() && !name.empty(); ++k) {
      for (size_t axis = 0; given_[k] && axis < given_[k]->size(); ++axis) {
        if (name_of_axis(ports_[k], axis) == name) return (*given_[k])[axis];
      }
    }
    return std::nullopt;
  }

  void settle_by_symbols(const std::optional<Graph>& graph) {
    for_each_open_axis(inputs_, [&](const Tie& tie, size_t axis, Dim& size) {
      const Value* output = output_of(graph, tie);
      const Dim after = output ? output->shape[axis] : Dim::fresh();
      const Dim growth = after - size;
      if (after.known()) {
        size = after;
      } else if ((growth.known() && growth.number() > 0) || is_joined_along(output, axis)) {
        size = 0;
      } else if (const auto named = size_named(name_of_axis(ports_[tie.input], axis))) {
        size = *named;
      } else if (growth == 0) {
        size = 1;
      }
    });
  }

  /// What comes out with elements where none went in grows, as a cache does that is cut to a window.
  void settle_by_trying_zero() {
    std::vector<TensorInfo> trial = inputs_;
    for_each_open_axis(trial, [](const Tie& /*tie*/, size_t /*axis*/, Dim& size) { size = 0; });
    const std::optional<Graph> graph = entry_.trace(std::move(trial));
    for_each_open_axis(inputs_, [&](const Tie& tie, size_t axis, Dim& size) {
      const Value* output = output_of(graph, tie);
      if (output && output->shape[axis].known()) size = output->shape[axis] == 0 ? 1 : 0;
    });
  }

  /// The size depends on data. Exporters give an axis that grows two names, and put the batch first.
  void settle_by_convention() {
    const Port* first = entry_.visible().inputs.empty() ? nullptr : &entry_.visible().inputs.front();
    const bool has_batch =
        first && first->shape && first->shape->size() > 1 && first->shape->front().size == Axis::kFree;
    const Dim batch = has_batch ? inputs_[find_port(ports_, first->name).value_or(0)].shape[0] : 1;
    for_each_open_axis(inputs_, [&](const Tie& tie, size_t axis, Dim& size) {
      const std::string_view before = name_of_axis(ports_[tie.input], axis);
      const std::string_view after = name_of_axis(entry_.declared().outputs[tie.output], axis);
      size = !before.empty() && !after.empty() && before != after ? 0 : batch;
    });
  }

  const EntryPoint& entry_;
  const std::vector<Port>& ports_;
  const std::vector<std::optional<Shape>>& given_;
  std::vector<TensorInfo> inputs_;
};

}  // namespace

std::vector<Shape> starting_shapes(const EntryPoint& entry, const std::vector<std::optional<Shape>>& inputs) {
  return StateSizer(entry, inputs).shapes();
}

std::vector<Shape> starting_shapes_for_unit_sizes(const EntryPoint& entry) {
  if (entry.ties().empty()) return {};
  std::vector<std::optional<Shape>> inputs;
  for (const Port& port : entry.declared().inputs) {
    Shape shape;
    for (const Axis& axis : port.shape.value_or(std::vector<Axis>())) {
      shape.push_back(axis.size == Axis::kFree ? 1 : axis.size);
    }
    inputs.emplace_back(shape);
  }
  for (const Tie& tie : entry.ties()) inputs[tie.input].reset();
  return starting_shapes(entry, inputs);
}

}  // namespace ferrule
