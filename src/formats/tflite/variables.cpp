#include "formats/tflite/variables.h"

#include <algorithm>

#include "base/fail.h"
#include "ferrule/ops/elementwise.h"
#include "formats/tflite/lowering.h"

namespace ferrule::tflite {

std::string variable_name(const OperatorRecord& handle) {
  enum { kContainer, kName };
  const FlatTable options = handle.options_type == static_cast<int>(Options::VarHandle) ? handle.options : FlatTable();
  const std::string_view container = options.string(kContainer);
  const std::string name = text(container, container.empty() ? "" : "/", options.string(kName));
  return name.empty() ? "variable" : name;
}

ChangingAxes find_changing_axes(const ModelRecord& model) {
  ChangingAxes changing;
  std::map<std::string, Shape> first_shapes;
  for (const SubgraphRecord& subgraph : model.subgraphs) {
    std::map<int64_t, std::string> names;
    for (const OperatorRecord& op : subgraph.operators) {
      if (op.is_custom) continue;
      if (op.name == "VAR_HANDLE" && !op.outputs.empty()) names[op.outputs[0]] = variable_name(op);
      if (op.name != "ASSIGN_VARIABLE" || op.inputs.size() < 2 || op.inputs[1] < 0 || !names.contains(op.inputs[0]))
        continue;
      const std::string& name = names[op.inputs[0]];
      const TensorRecord& value = subgraph.tensors[op.inputs[1]];
      const Shape& first = first_shapes.try_emplace(name, value.signature).first->second;
      // What is computed from a variable of unknown shape has no declared rank.
      if (value.signature.size() != first.size()) changing[name] = ~0U;
      for (size_t axis = 0; axis < std::min(first.size(), value.signature.size()); ++axis) {
        if (value.signature[axis] < 0 || value.signature[axis] != first[axis]) changing[name] |= 1U << axis;
      }
    }
  }
  return changing;
}

Dims Variables::shape_of(const State& variable) const {
  Dims shape(variable.initial.shape());
  const auto changing = changing_axes.find(variable.name);
  for (size_t axis = 0; changing != changing_axes.end() && axis < shape.size(); ++axis) {
    if (changing->second >> axis & 1) shape[axis] = Dim::fresh();
  }
  return shape;
}

Value* Variables::read(const State& variable) {
  Value*& value = current_[variable.name];
  if (!value) {
    value = graph_.add_input(variable.name, {variable.initial.type(), shape_of(variable)});
    graph_.states.push_back({variable.name, variable.initial, !all_known(value->shape)});
  }
  return value;
}

void Variables::assign(const State& variable, Value* value) {
  const ElementType type = read(variable)->type;
  const Dims shape = shape_of(variable);
  const auto agree = [](Dim a, Dim b) { return !conflict(a, b); };
  require(value->type.data_type() == type.data_type() && std::ranges::equal(value->shape, shape, agree), "variable '",
          variable.name, "' is ", type.data_type(), shape, ", and cannot become ", value->type.data_type(),
          value->shape);
  current_[variable.name] = value->type == type ? value : graph_.add(Reinterpret{type}, {value});
}

void Variables::add_outputs() {
  for (const State& state : graph_.states) graph_.add_output(current_.at(state.name));
}

}  // namespace ferrule::tflite
