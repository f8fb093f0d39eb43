#include "ops/control_flow.h"

#include <utility>

#include "base/function_ref.h"
#include "formats/tflite/lowering.h"
#include "formats/tflite/lowering/tensor_list.h"
#include "graph/evaluate.h"

// Operators that call subgraphs, and those on resource variables.
namespace ferrule::tflite {
namespace {

/// Where a subgraph's operators go.
struct Target {
  Graph& graph;
  Variables& variables;
};

Target target_of(const Lowering& op) { return {op.graph, op.scope.variables}; }

Bindings call(const Lowering& op, int64_t subgraph, Target target, const Bindings& arguments) {
  return Scope(op.scope.import, subgraph, target.graph, target.variables, &op.scope).call(arguments);
}

Bindings arguments_of(const Lowering& op, size_t first = 0) {
  Bindings arguments;
  for (size_t k = first; k < op.input_count(); ++k) arguments.push_back(op.scope.binding(op.input_tensor(k)));
  return arguments;
}

void set_results(Lowering& op, const Bindings& results) {
  require(results.size() == op.output_count(), "the subgraph has ", results.size(), " outputs, not ",
          op.output_count());
  for (size_t k = 0; k < results.size(); ++k) {
    if (results[k].value) {
      op.set_output_bits(results[k].value, k);
    } else {
      op.scope.bind(op.output_tensor(k), results[k]);
    }
  }
}

Value* value_of(const Binding& binding) {
  require(binding.value != nullptr, "the handle to variable '", binding.variable, "' cannot be chosen in a run");
  return binding.value;
}

/// The graph of a branch or a loop. It takes the variables that it touches as inputs, and gives them back as outputs.
/// Which those are shows only once it has been lowered, so it is lowered again if it touched any that it did not take.
class Nested {
 public:
  explicit Nested(const Variables& outer) : variables_(*graph_, outer.changing_axes) {}

  Target target() { return {*graph_, variables_}; }

  Value* add_input(const ElementType& type, const Dims& shape, Value* argument) {
    arguments_.push_back(argument);
    return graph_->add_input(argument->name, {type, shape});
  }
  /// Constants and handles need no input.
  Binding capture(const Binding& outer) {
    if (!outer.value) return outer;
    if (const Tensor data = try_fold(outer.value)) return {graph_->constant(data, outer.value->name)};
    return {add_input(outer.value->type, outer.value->shape, outer.value)};
  }
  void take_variables(const std::vector<State>& states, Variables& outer) {
    for (const State& state : states) {
      variables_.read(state);
      arguments_.push_back(outer.read(state));
    }
  }

  /// Those that were taken come first.
  const std::vector<State>& touched_variables() const { return graph_->states; }
  /// What the outer graph passes, for each input.
  const Values& arguments() const { return arguments_; }

  Body finish(const Values& results) {
    for (Value* result : results) graph_->add_output(result);
    variables_.add_outputs();
    graph_->states.clear();
    return {graph_};
  }

 private:
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Variables variables_;
  Values arguments_;
};

/// The node's last outputs are the variables' new values.
void give_back_variables(const Node& node, const std::vector<State>& states, Variables& outer) {
  const size_t first = node.outputs.size() - states.size();
  for (size_t k = 0; k < states.size(); ++k) outer.assign(states[k], node.output(first + k));
}

using Branch = FunctionRef<Bindings(Target, const Bindings&)>;

Bindings choose(Target outer, Value* condition, const Bindings& arguments, Branch if_true, Branch if_false) {
  if (const std::optional<int64_t> known = known_integer(condition))
    return (*known ? if_true : if_false)(outer, arguments);

  for (std::vector<State> states;;) {
    const size_t taken = states.size();
    Values inputs{condition};
    const auto lower = [&](Branch branch) {
      Nested nested(outer.variables);
      Bindings parameters;
      for (const Binding& argument : arguments) parameters.push_back(nested.capture(argument));
      nested.take_variables(states, outer.variables);
      Values results;
      for (const Binding& result : branch(nested.target(), parameters)) results.push_back(value_of(result));
      states = nested.touched_variables();
      inputs.resize(1);
      inputs.insert(inputs.end(), nested.arguments().begin(), nested.arguments().end());
      return nested.finish(results);
    };
    const If choice{lower(if_true), lower(if_false)};
    if (states.size() > taken) continue;

    const Node* node = outer.graph.add_node(choice, inputs);
    give_back_variables(*node, states, outer.variables);
    Bindings results;
    for (size_t k = 0; k + states.size() < node->outputs.size(); ++k) results.push_back({node->output(k)});
    return results;
  }
}

void lower_if(Lowering& op) {
  enum { kThen, kElse };
  const auto branch = [&](int field) {
    return [&op, field](Target target, const Bindings& arguments) {
      return call(op, op.options(Options::If).integer(field), target, arguments);
    };
  };
  set_results(op, choose(target_of(op), op.input(0), arguments_of(op, 1), branch(kThen), branch(kElse)));
}

/// Argument 0 picks one of `subgraphs`, which count from `first`. Any other number picks the last. Each choice is
/// between two halves, so that the branches do not nest as deep as they are many.
Bindings choose_case(const Lowering& op, std::span<const int64_t> subgraphs, size_t first, Target outer,
                     const Bindings& arguments) {
  if (subgraphs.size() == 1) return call(op, subgraphs[0], outer, {arguments.begin() + 1, arguments.end()});
  const size_t half = subgraphs.size() / 2;
  const auto earlier = [&](Target target, const Bindings& inner) {
    return choose_case(op, subgraphs.first(half), first, target, inner);
  };
  const auto later = [&](Target target, const Bindings& inner) {
    return choose_case(op, subgraphs.subspan(half), first + half, target, inner);
  };
  const Term index(outer.graph, value_of(arguments[0]));
  const Term is_natural = index.scalar(-1).binary(BinaryKind::Less, index);
  const Term is_early = index.binary(BinaryKind::Less, static_cast<double>(first + half));
  return choose(outer, is_natural.binary(BinaryKind::And, is_early), arguments, earlier, later);
}

void lower_case(Lowering& op) {
  enum { kBranches };
  const Ints subgraphs = op.options(Options::StablehloCase).integers(kBranches);
  require(!subgraphs.empty(), "there are no branches");
  op.input(0);
  set_results(op, choose_case(op, subgraphs, 0, target_of(op), arguments_of(op)));
}

/// An argument of a loop that its body may change.
struct Carried {
  size_t index;
  /// With a symbol for each size that a trip is known to change.
  Dims shape;
  uint32_t changing_axes = 0;
  /// For a list that is made before the first trip shows what it holds.
  bool has_learnt_its_items = false;

  /// Takes note of the shape after a trip. False if it shows that more sizes change.
  bool settles_with(const Dims& next) {
    require(next.size() == shape.size(), "the loop changes the shape of input ", index, " from ", shape, " to ", next);
    const uint32_t before = changing_axes;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (next[axis] == shape[axis] || (changing_axes >> axis & 1)) continue;
      shape[axis] = Dim::fresh();
      changing_axes |= 1U << axis;
    }
    return changing_axes == before;
  }
};

/// The others pass straight through the body, as weights do.
std::vector<Carried> carried_arguments(const SubgraphRecord& body, const Bindings& arguments) {
  require(body.inputs.size() == arguments.size() && body.outputs.size() == arguments.size(), "a body of ",
          body.inputs.size(), " inputs and ", body.outputs.size(), " outputs cannot carry ", arguments.size(),
          " values");
  std::vector<Carried> carried;
  for (size_t k = 0; k < arguments.size(); ++k) {
    if (body.outputs[k] != body.inputs[k]) carried.push_back({k, value_of(arguments[k])->shape});
  }
  return carried;
}

/// The condition is lowered twice: before the loop, and at the end of its body.
void lower_while(Lowering& op) {
  enum { kCondition, kBody };
  const FlatTable options = op.options(Options::While);
  const auto condition = [&](Target target, const Bindings& arguments) {
    const Bindings results = call(op, options.integer(kCondition), target, arguments);
    require(results.size() == 1, "the condition has ", results.size(), " outputs");
    return value_of(results[0]);
  };
  Bindings arguments = arguments_of(op);
  std::vector<Carried> carried = carried_arguments(op.scope.import.subgraph(options.integer(kBody)), arguments);
  Values inputs{nullptr, condition(target_of(op), arguments)};

  for (std::vector<State> states;;) {
    Nested body(op.scope.variables);
    body.target().graph.add_input("trip", {DataType::Int64});
    Bindings parameters(arguments.size());
    for (const Carried& value : carried) {
      Value* initial = arguments[value.index].value;
      parameters[value.index] = {body.add_input(initial->type, value.shape, initial)};
    }
    body.take_variables(states, op.scope.variables);
    for (size_t k = 0; k < arguments.size(); ++k) {
      if (!parameters[k].value) parameters[k] = body.capture(arguments[k]);
    }

    const Bindings next = call(op, options.integer(kBody), body.target(), parameters);
    Values results{condition(body.target(), next)};
    bool settled = body.touched_variables().size() == states.size();
    for (Carried& value : carried) {
      Value*& initial = arguments[value.index].value;
      const Value* after = value_of(next[value.index]);
      if (op.input_record(value.index).is_list && (after->rank() > initial->rank() || after->type != initial->type)) {
        require(!std::exchange(value.has_learnt_its_items, true),
                "the loop changes the type or rank of a list's items");
        initial = blank_list_like({op.graph, initial}, *after);
        value.shape = initial->shape;
        settled = false;
        continue;
      }
      results.push_back(
          with_type(body.target().graph, value_of(next[value.index]), arguments[value.index].value->type));
      settled &= value.settles_with(results.back()->shape);
    }
    states = body.touched_variables();
    if (!settled) continue;

    inputs.insert(inputs.end(), body.arguments().begin(), body.arguments().end());
    const Node* loop = op.graph.add_node(Loop{body.finish(results), std::ssize(carried) + std::ssize(states)}, inputs);
    give_back_variables(*loop, states, op.scope.variables);
    for (size_t k = 0; k < carried.size(); ++k) arguments[carried[k].index] = {loop->output(k)};
    return set_results(op, arguments);
  }
}

void lower_composite(Lowering& op) {
  enum { kName, kDecomposition };
  const int64_t subgraph = op.options(Options::StablehloComposite).integer(kDecomposition);
  set_results(op, call(op, subgraph, target_of(op), arguments_of(op)));
}

void lower_var_handle(Lowering& op) { op.scope.bind(op.output_tensor(0), {.variable = variable_name(op.record)}); }

/// The variable whose handle is input 0. If nothing has given it a first value, that is zeros of this type and shape.
State variable_of(const Lowering& op, const ElementType& type, const Dims& shape) {
  const std::string& name = op.scope.binding(op.input_tensor(0)).variable;
  require(!name.empty(), "input 0 is not a handle to a variable");
  require(type != DataType::String, "a variable of strings is not supported");
  Tensor& initial = op.scope.import.initial_values[name];
  if (!initial) initial = filled(type.data_type(), to_shape(shape), 0);
  return {name, initial};
}

void lower_read_variable(Lowering& op) {
  const TensorRecord& declared = op.output_record();
  Term value(op.graph, op.scope.variables.read(variable_of(op, op.output_type(), Dims(declared.shape))));
  // The operators after a read are built for the shape that it declares, if that is fixed. So LiteRT gives them that
  // many of the first elements.
  if (!declared.shape.empty() && declared.signature == declared.shape && value->shape != Dims(declared.shape)) {
    value = value.flatten(0, std::ssize(value->shape)).slice(0, 0, element_count(declared.shape));
    value = value.reshape(Ints(declared.shape.begin(), declared.shape.end()));
  }
  op.set_output_bits(value);
}

void lower_assign_variable(Lowering& op) {
  Value* value = op.any_input(1);
  op.scope.variables.assign(variable_of(op, value->type, value->shape), value);
}

constexpr OperatorRule kRules[] = {
    {"IF", lower_if},
    {"WHILE", lower_while},
    {"STABLEHLO_CASE", lower_case},
    {"STABLEHLO_COMPOSITE", lower_composite, "runs its decomposition"},
    {"CALL_ONCE", [](Lowering&) {}, "runs at load, and gives the variables their first values"},
    {"VAR_HANDLE", lower_var_handle},
    {"READ_VARIABLE", lower_read_variable},
    {"ASSIGN_VARIABLE", lower_assign_variable, "a variable keeps its rank"},
};

}  // namespace

OperatorRules control_flow_rules() { return kRules; }

}  // namespace ferrule::tflite
