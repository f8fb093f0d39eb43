#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/op.h"

namespace ferrule {

struct Node;

/// One reader of a value: input `index` of `node`, or output `index` of the graph if `node` is null.
struct Use {
  Node* node;
  size_t index;
  bool operator==(const Use&) const = default;
};

/// A tensor in a graph: an input, a constant, or the result of a node. Change links only through the Graph.
struct Value : TensorInfo {
  std::string name;
  Node* producer = nullptr;
  /// In running order once the graph is tidy, and in none after an edit.
  std::vector<Use> uses;
  /// Below Graph::value_count(), to index tables.
  size_t id = 0;
  /// The file's further names for it, such as that of an Identity's output.
  std::vector<std::string> aliases;
  /// Since the graph was last tidied, folding has found that it depends on a run.
  bool depends_on_run = false;

  /// Sets `name` if it is empty, and else adds an alias.
  void add_name(std::string_view other);
  /// The node that reads this value, if nothing else does and it is no output of the graph.
  Node* sole_reader() const { return uses.size() == 1 ? uses[0].node : nullptr; }
};

using Values = std::vector<Value*>;

struct Node {
  Op op;
  std::string name;
  /// Null for an optional input that is left out.
  Values inputs;
  Values outputs;
  /// Bit `i` is set if the elements of input `i` decide the shape of an output.
  uint32_t size_inputs = 0;
  /// The position in Graph::nodes().
  size_t id = 0;
  /// Nothing reads it any more. It has no inputs, and Graph::tidy() frees it.
  bool removed = false;
  /// For each input: where this node is among its uses. A value may have too many of those to search.
  std::vector<size_t> use_positions;

  /// Null if the input is left out.
  Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  Value* output(size_t index = 0) const { return outputs[index]; }
  bool is_size_input(size_t index) const { return index < 32 && (size_inputs >> index & 1); }
  template <class Descriptor>
  const Descriptor* as() const {
    return op.as<Descriptor>();
  }
};

/// The descriptor of the node that makes `value`, if it is that operator.
template <class Descriptor>
const Descriptor* produced_by(const Value* value) {
  return value && value->producer ? value->producer->as<Descriptor>() : nullptr;
}

/// A tensor that lasts from run to run. A graph's last inputs are its states' values before a run, and its last
/// outputs are their values after it. Entry points of one model share the states that have the same name.
struct State {
  std::string name;
  Tensor initial;
  bool changes_shape = false;
};

/// A computation with no cycles. Adding a node runs its shape rule, and works out its results if that is cheap, so
/// every value always carries all that is known of it.
class Graph {
 public:
  /// If `info` has data, the graph is specialised to it, and the input counts as a constant.
  Value* add_input(std::string name, TensorInfo info);
  Value* constant(const Tensor& tensor, std::string name = {});

  /// `types`, if given, override the types of the first outputs. That is how an operator becomes a quantised one.
  Node* add_node(Op op, Values inputs, std::span<const ElementType> types = {});
  /// Adds a node, and returns its first output.
  Value* add(Op op, Values inputs) { return add_node(std::move(op), std::move(inputs))->output(); }
  Value* add(Op op, Values inputs, const ElementType& type) {
    return add_node(std::move(op), std::move(inputs), {&type, 1})->output();
  }
  /// The name for the nodes added from now on: that of the model's node which they lower or replace.
  void name_next_nodes(std::string name) { next_name_ = std::move(name); }

  void add_output(Value* value);
  /// In place of the earlier ones, whose nodes stay until tidy().
  void set_outputs(const Values& values);

  /// Makes every reader of `old`, except the node that makes `replacement`, read that instead. Nodes that nothing reads
  /// any more are removed. `replacement` inherits the name of `old` if it has none.
  void replace(Value* old, Value* replacement);
  /// Changes one use, and removes the nodes that nothing reads any more. Shape rules do not run again.
  void redirect(Use use, Value* replacement);
  /// Frees whatever no output depends on, and puts the nodes in an order in which they can run.
  void tidy();

  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }
  /// A snapshot, which stays valid while the graph is edited, until tidy(). After edits it is not in running order.
  std::vector<Node*> nodes() const;
  size_t node_count() const { return nodes_.size(); }
  size_t value_count() const { return values_.size(); }

  std::vector<State> states;
  /// Whether it is a branch or a loop's body, which a run may never enter.
  bool is_body = false;
  /// Whether some inputs have another shape in each run, of which only the nodes before the first weights know.
  bool has_prologue = false;
  /// Sizes that the importer took to be other than 0. A run in which an input makes one 0 needs another import.
  std::vector<Dim> assumed_nonzero;

 private:
  Value* add_value(TensorInfo info, std::string name);
  Value*& value_at(Use use);
  size_t& position_of(Use use);
  /// Add `use` to the uses of the value that it reads, and take it away.
  void link(Use use);
  void unlink(Use use);
  void remove_if_unread(Node* node);

  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::unique_ptr<Value>> values_;
  Values inputs_;
  Values outputs_;
  std::vector<size_t> output_use_positions_;
  std::string next_name_;
};

/// "node 'name' (Operator)", for messages.
std::string describe(const Node& node);
/// One line for each node.
void append(std::string& out, const Graph& graph);

}  // namespace ferrule
