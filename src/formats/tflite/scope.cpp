#include "formats/tflite/scope.h"

#include "base/budget.h"
#include "base/fail.h"
#include "formats/tflite/custom.h"
#include "formats/tflite/file/builtin_versions.h"
#include "formats/tflite/file/tensors.h"
#include "formats/tflite/lowering.h"
#include "graph/unsupported.h"
#include "ops/strings.h"

namespace ferrule::tflite {
namespace {

std::string_view why_missing(const OperatorRecord& op) {
  if (!op.is_custom) return "this operator is not supported";
  return op.name.starts_with("Flex") ? "this is an operator of TensorFlow itself; convert with built-in operators only"
                                     : "this custom operator is not supported";
}

}  // namespace

const SubgraphRecord& Import::subgraph(int64_t index) const {
  require(index >= 0 && index < std::ssize(model.subgraphs), "there is no subgraph ", index);
  return model.subgraphs[index];
}

Scope::Scope(Import& import, int64_t subgraph, Graph& graph, Variables& variables, const Scope* caller)
    : import(import),
      subgraph(import.subgraph(subgraph)),
      graph(graph),
      variables(variables),
      index_(subgraph),
      depth_(caller ? caller->depth_ + 1 : 0),
      bindings_(this->subgraph.tensors.size()),
      writers_(bindings_.size()) {
  check_nesting(depth_);
  if (caller) spend_operator(bindings_.size());
}

std::string Scope::describe(int64_t tensor) const {
  const std::string_view name = subgraph.tensors[tensor].name;
  return name.empty() ? text("tensor ", tensor) : text("tensor '", name, "'");
}

const TensorRecord& Scope::usable(int64_t tensor) const {
  const TensorRecord& record = subgraph.tensors[tensor];
  if (!record.unusable.empty()) fail(describe(tensor), ": ", record.unusable);
  return record;
}

const ElementType& Scope::type_of(int64_t tensor) const {
  const TensorRecord& record = usable(tensor);
  if (!record.bad_quantization.empty()) fail(describe(tensor), ": ", record.bad_quantization);
  return record.type;
}

Tensor Scope::constant(int64_t tensor) const {
  try {
    return elements_of(subgraph.tensors[tensor], import.model.file.owner);
  } catch (const Error& error) {
    fail(describe(tensor), ": ", error.what());
  }
}

State Scope::state_of(int64_t tensor) const {
  const TensorRecord& record = usable(tensor);
  require(record.type != DataType::String, describe(tensor), " holds strings, and cannot be a variable");
  require(record.is_variable, describe(tensor), " is not a variable");
  return {text(record.name, "@", index_, ":", tensor),
          record.data.empty() ? filled(record.type, record.shape, 0) : constant(tensor)};
}

void Scope::bind(int64_t tensor, Binding binding) {
  const TensorRecord& record = subgraph.tensors[tensor];
  if (binding.value) binding.value->add_name(record.name);
  if (binding.value && record.is_variable) variables.assign(state_of(tensor), binding.value);
  bindings_[tensor] = std::move(binding);
}

const Binding& Scope::binding(int64_t tensor) {
  Binding& binding = bindings_[tensor];
  if (subgraph.tensors[tensor].is_variable) binding.value = variables.read(state_of(tensor));
  if (binding.value || !binding.variable.empty()) return binding;
  const TensorRecord& record = usable(tensor);
  if (record.data.empty() && !record.sparsity && element_count(record.shape) != 0) {
    fail(describe(tensor), " is read before anything writes it");
  }
  binding.value = any_constant(graph, constant(tensor));
  binding.value->add_name(record.name);
  return binding;
}

Value* Scope::value(int64_t tensor) {
  usable(tensor);
  Value* value = binding(tensor).value;
  if (!value) fail(describe(tensor), " is a handle to a variable, not a value");
  return value;
}

void Scope::lower(const OperatorRecord& op) {
  const OperatorRule* rule = rule_for(op);
  require(rule != nullptr, why_missing(op));
  if (!op.is_custom && op.version > newest_version_of(op.name)) {
    fail("version ", op.version, " of this operator is newer than ", newest_version_of(op.name),
         ", the latest that is supported");
  }
  for (const int64_t output : op.outputs) bindings_[output] = {};
  Lowering lowering(*this, op);
  rule->lower(lowering);
  for (const int64_t output : op.outputs) writers_[output] = &op;
}

/// Lets the operators after one that failed be checked too.
void Scope::bind_stand_ins(const OperatorRecord& op) {
  for (const int64_t output : op.outputs) {
    const TensorRecord& record = subgraph.tensors[output];
    Dims shape;
    for (const int64_t size : record.signature) shape.push_back(size < 0 ? Dim::fresh() : size);
    bindings_[output] = {graph.add_input({}, {record.type, shape})};
  }
}

void Scope::lower_operators() {
  Unsupported unsupported;
  std::optional<NeedsInputs> postponed;
  for (const OperatorRecord& op : subgraph.operators) {
    spend_operator(op.inputs.size() + op.outputs.size());
    std::string name(op.outputs.empty() ? "" : subgraph.tensors[op.outputs[0]].name);
    if (name.empty()) name = text(op.name, "_", &op - subgraph.operators.data());
    graph.name_next_nodes(name);
    try {
      // Once shapes are in doubt, all that can be checked is that the operators exist.
      if (!postponed || !rule_for(op)) lower(op);
    } catch (const NeedsInputs& need) {
      postponed.emplace(text("node '", name, "' (", op.name, "): ", need.what()));
    } catch (const Error& error) {
      unsupported.add(name, op.name, error.what());
      bind_stand_ins(op);
    }
  }
  unsupported.throw_if_any();
  if (postponed) throw NeedsInputs(*postponed);
}

Bindings Scope::call(const Bindings& arguments) {
  require(arguments.size() == subgraph.inputs.size(), "subgraph ", index_, " takes ", subgraph.inputs.size(),
          " inputs, not ", arguments.size());
  for (size_t k = 0; k < arguments.size(); ++k) {
    Binding argument = arguments[k];
    if (argument.value && !subgraph.tensors[subgraph.inputs[k]].is_list)
      argument.value = with_type(graph, argument.value, usable(subgraph.inputs[k]).type);
    bind(subgraph.inputs[k], std::move(argument));
  }
  lower_operators();
  Bindings results;
  for (const int64_t output : subgraph.outputs) results.push_back(binding(output));
  return results;
}

}  // namespace ferrule::tflite
