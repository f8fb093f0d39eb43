#pragma once

#include "formats/tflite/file/records.h"
#include "formats/tflite/variables.h"

namespace ferrule::tflite {

/// What all the subgraphs of one import share.
struct Import {
  const ModelRecord& model;
  const ChangingAxes& changing_axes;
  /// The values that resource variables start with, by name.
  std::map<std::string, Tensor> initial_values;
  /// The keys and the values of each hash table that has been filled, by name.
  std::map<std::string, std::pair<Tensor, Tensor>> tables;

  /// Fails if there is none.
  const SubgraphRecord& subgraph(int64_t index) const;
};

/// What a tensor stands for: a value, or a handle to the variable or the table of that name.
struct Binding {
  Value* value = nullptr;
  std::string variable;
};
using Bindings = std::vector<Binding>;

/// One call of a subgraph, whose operators are lowered into a graph. Several scopes may share the graph.
class Scope {
 public:
  Scope(Import& import, int64_t subgraph, Graph& graph, Variables& variables, const Scope* caller = nullptr);

  void bind(int64_t tensor, Binding binding);
  /// Throws one Error that lists every operator that cannot be lowered.
  void lower_operators();
  /// Binds the subgraph's inputs, lowers it, and returns its outputs.
  Bindings call(const Bindings& arguments);

  /// Fails if nothing has given the tensor a value yet.
  const Binding& binding(int64_t tensor);
  /// Fails if the tensor is unusable, or a handle.
  Value* value(int64_t tensor);
  /// The elements that the file stores for a tensor.
  Tensor constant(int64_t tensor) const;
  /// The state behind a tensor that is marked as a variable.
  State state_of(int64_t tensor) const;
  /// The operator that wrote the tensor, if one has.
  const OperatorRecord* writer_of(int64_t tensor) const { return writers_[tensor]; }

  /// Fails if the tensor cannot be used.
  const TensorRecord& usable(int64_t tensor) const;
  /// Fails also if its quantisation is invalid.
  const ElementType& type_of(int64_t tensor) const;
  /// "tensor 'name'", for messages.
  std::string describe(int64_t tensor) const;

  Import& import;
  const SubgraphRecord& subgraph;
  Graph& graph;
  Variables& variables;

 private:
  void lower(const OperatorRecord& op);
  void bind_stand_ins(const OperatorRecord& op);

  int64_t index_;
  size_t depth_;
  Bindings bindings_;
  std::vector<const OperatorRecord*> writers_;
};

}  // namespace ferrule::tflite
