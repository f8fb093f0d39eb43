#include <algorithm>

#include "formats/onnx/scope.h"

#include "base/budget.h"
#include "formats/onnx/custom.h"
#include "formats/onnx/narrow_values.h"
#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

/// Long attributes count too, since each expansion of a function copies them.
size_t count_operands(const NodeProto& node, const Scope& scope) {
  constexpr size_t kNumbersPerOperand = 16;
  size_t count = node.inputs.size() + node.outputs.size() + node.attributes.size();
  for (const AttributeProto& attribute : node.attributes) {
    const AttributeProto* value = scope.resolve(attribute);
    if (value) count += (value->integers.size() + value->reals.size()) / kNumbersPerOperand;
  }
  return count;
}

bool sizes_depend_on_data(std::string_view op) {
  constexpr std::string_view kOperators[] = {"Compress",          "If",      "Loop",
                                             "NonMaxSuppression", "NonZero", "StringNormalizer",
                                             "StringSplit",       "Unique",  "com.microsoft.Tokenizer"};
  return std::ranges::count(kOperators, op) > 0;
}

}  // namespace

Import::Import(const ModelProto& model) : model(model) {
  std::map<const FunctionProto*, uint64_t> scanned;
  scan(model.graph, scanned, 0);
}

uint64_t Import::scan(const GraphProto& graph, std::map<const FunctionProto*, uint64_t>& scanned, int depth) {
  check_nesting(depth);
  uint64_t count = graph.nodes.size();
  for (const NodeProto& node : graph.nodes) {
    if (const FunctionProto* function = model.function_for(node)) {
      const auto [known, is_new] = scanned.emplace(function, 0);
      if (is_new) known->second = scan(function->body, scanned, depth + 1);
      count += known->second;
    } else if (!find_operator(node.op) && !custom_op_for(model, node)) {
      refuse(node, "the operator is not supported");
    }
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) count += scan(*attribute.graph, scanned, depth + 1);
    }
    check_operator_count(count);
  }
  return count;
}

void Import::refuse(const NodeProto& node, std::string_view reason) {
  if (listed_.insert(&node).second) refused_.add(node.label(), node.op, reason);
}

Scope Scope::nested(Graph& graph) const {
  check_nesting(depth_ + 1);
  Scope scope(import_, graph);
  scope.opsets_ = opsets_;
  scope.call_attributes_ = call_attributes_;
  scope.depth_ = depth_ + 1;
  scope.is_inlined_ = &graph == &graph_;
  return scope;
}

void Scope::bind(std::string_view name, Binding binding) {
  if (name.empty()) return;
  if (binding.kind == Binding::Kind::Tensor && !is_inlined_) binding.values[0]->add_name(name);
  bindings_[name] = std::move(binding);
}

Binding Scope::lookup(std::string_view name) {
  if (name.empty()) return {};
  if (const auto found = bindings_.find(name); found != bindings_.end()) return found->second;
  if (const auto found = initializers_.find(name); found != initializers_.end()) {
    Binding constant = constant_of(graph_, *found->second);
    constant.values[0]->add_name(name);
    return bindings_[name] = std::move(constant);
  }
  if (const auto found = omitted_.find(name); found != omitted_.end()) {
    import_.refuse(*found->second.node, text("output ", found->second.index, " is not supported"));
  }
  throw Skipped();
}

int64_t Scope::opset_of(std::string_view domain) const {
  for (const Opsets* opsets : {opsets_, &import_.model.opsets}) {
    if (const auto found = opsets->find(domain); found != opsets->end()) return found->second;
  }
  if (domain.empty()) refuse("the model does not import the standard operator set");
  return 1;
}

const AttributeProto* Scope::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = call_attributes_.find(attribute.reference);
  return found == call_attributes_.end() ? nullptr : found->second;
}

Bindings Scope::lower(const GraphProto& proto, const Bindings& inputs) {
  require(inputs.size() == proto.inputs.size(), "the graph takes ", proto.inputs.size(), " inputs, not ",
          inputs.size());
  for (const std::string_view name : proto.captures) require(bindings_.contains(name), "nothing gives '", name, "'");
  for (const TensorProto& initializer : proto.initializers) initializers_[initializer.name] = &initializer;
  for (size_t k = 0; k < inputs.size(); ++k) bind(proto.inputs[k].name, inputs[k]);

  std::optional<std::string> needs_inputs;
  for (const NodeProto& node : proto.nodes) {
    spend_operator(count_operands(node, *this));
    const auto located = [&](const Error& error) {
      return text("node '", node.label(), "' (", node.op, "): ", error.what());
    };
    try {
      lower_node(node);
    } catch (const Skipped&) {
      continue;
    } catch (const NeedsInputs& error) {
      if (!needs_inputs) needs_inputs = located(error);
    } catch (const Refusal& error) {
      import_.refuse(node, error.what());
    } catch (const Error& error) {
      if (depth_ > 0) fail(located(error));
      import_.refuse(node, error.what());
    }
  }
  if (needs_inputs) throw NeedsInputs(*needs_inputs);

  Bindings outputs;
  for (const ValueInfoProto& output : proto.outputs) outputs.push_back(lookup(output.name));
  return outputs;
}

void Scope::lower_node(const NodeProto& node) {
  Bindings inputs;
  for (const std::string_view name : node.inputs) {
    // Each step in the making of a list holds a copy of it.
    if (inputs.emplace_back(lookup(name)).is_sequence()) spend_operator(inputs.back().values.size());
  }
  graph_.name_next_nodes(std::string(node.label()));
  const FunctionProto* function = import_.model.function_for(node);
  Outputs outputs = function ? lower_call(node, *function, std::move(inputs)) : lower_operator(node, std::move(inputs));
  outputs.resize(node.outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (std::optional<Binding>& output = outputs[k]) {
      bind(node.outputs[k], std::move(*output));
    } else {
      omitted_[node.outputs[k]] = {&node, k};
    }
  }
}

Scope::Outputs Scope::lower_operator(const NodeProto& node, Bindings inputs) {
  if (auto custom = custom_op_for(import_.model, node)) {
    const Bindings outputs = lower_custom(*this, node, std::move(custom), inputs);
    return {outputs.begin(), outputs.end()};
  }
  const Operator* op = find_operator(node.op);
  if (!op) throw Skipped();
  const NarrowType* kept = nullptr;
  for (const Binding& input : inputs) {
    if (input.narrow && keeps_narrow_type(node.op, *input.narrow)) kept = input.narrow;
  }
  Lowering lowering(*this, node, std::move(inputs));
  if (node.domain.empty() && lowering.opset > kLatestOpset) {
    refuse("opset ", lowering.opset, " is newer than ", kLatestOpset, ", the latest that is supported");
  }
  import_.has_sizes_from_data |= sizes_depend_on_data(node.op);
  if (const Term first = op->lower(lowering)) lowering.set_output(0, first);
  Outputs outputs = lowering.finish();
  for (std::optional<Binding>& output : outputs) {
    if (output && kept) output->narrow = kept;
  }
  return outputs;
}

Scope::Outputs Scope::lower_call(const NodeProto& node, const FunctionProto& function, Bindings inputs) {
  Scope scope = nested(graph_);
  scope.opsets_ = &function.opsets;
  scope.call_attributes_.clear();
  for (const AttributeProto& attribute : function.defaults) {
    require(attribute.reference.empty(), "the default of '", attribute.name, "' refers to another attribute");
    scope.call_attributes_[attribute.name] = &attribute;
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph && !attribute.graph->captures.empty()) {
      refuse("a graph that is passed to a function cannot read '", attribute.graph->captures[0], "' from around it");
    }
    if (const AttributeProto* value = resolve(attribute)) scope.call_attributes_[attribute.name] = value;
  }
  if (inputs.size() < function.body.inputs.size()) inputs.resize(function.body.inputs.size());
  const Bindings outputs = scope.lower(function.body, inputs);
  return {outputs.begin(), outputs.end()};
}

}  // namespace ferrule::onnx
