#pragma once

#include <set>
#include <unordered_map>

#include "formats/onnx/binding.h"
#include "formats/onnx/file/proto.h"
#include "graph/unsupported.h"

namespace ferrule::onnx {

/// What all the scopes of one import share.
class Import {
 public:
  /// Lists the nodes whose operators are unknown, wherever they are. No input can mend those.
  explicit Import(const ModelProto& model);

  /// Puts a node on the list, unless it is there: a function or a loop's body may be lowered more than once.
  void refuse(const NodeProto& node, std::string_view reason);
  const Unsupported& refused() const { return refused_; }

  const ModelProto& model;
  /// For Graph::assumed_nonzero.
  std::vector<Dim> assumed_nonzero;
  /// Whether a node so far has a size that its inputs' elements decide.
  bool has_sizes_from_data = false;
  /// Whether `x[i : i + 1]` is taken to have one item, which each run then checks. A loop sets it if its body cannot be
  /// lowered without that size.
  bool presumes_one_item = false;

 private:
  /// Returns the number of nodes with all calls expanded, which may be exponential. `scanned` has that for functions.
  uint64_t scan(const GraphProto& graph, std::map<const FunctionProto*, uint64_t>& scanned, int depth);

  Unsupported refused_;
  std::set<const NodeProto*> listed_;
};

/// Lowers one ONNX graph into a Graph: the main one, a body, or a function at one of its calls.
class Scope {
 public:
  /// The main graph's.
  Scope(Import& import, Graph& graph) : import_(import), graph_(graph), opsets_(&import.model.opsets) {}
  /// For a body of one of this scope's nodes, which goes into `graph`. The caller binds its captures.
  Scope nested(Graph& graph) const;

  void bind(std::string_view name, Binding binding);
  /// What a body's capture stands for.
  Binding lookup(std::string_view name);

  /// Binds the inputs, lowers the nodes, and returns the outputs.
  ///
  /// It goes on past a node that fails, to find the others. The main scope lists them all in the Import; a nested one
  /// lists only refusals, and leaves other errors to the node that owns it.
  Bindings lower(const GraphProto& proto, const Bindings& inputs);

  Graph& graph() const { return graph_; }
  Import& import() const { return import_; }
  int64_t opset_of(std::string_view domain) const;
  /// Follows a reference to the call's attribute. Null if the call gives none.
  const AttributeProto* resolve(const AttributeProto& attribute) const;

 private:
  using Outputs = std::vector<std::optional<Binding>>;
  /// An output of a node that its lowering does not give. That is a refusal only if something reads it.
  struct Omitted {
    const NodeProto* node;
    size_t index;
  };

  void lower_node(const NodeProto& node);
  Outputs lower_operator(const NodeProto& node, Bindings inputs);
  Outputs lower_call(const NodeProto& node, const FunctionProto& function, Bindings inputs);

  Import& import_;
  Graph& graph_;
  const Opsets* opsets_;
  std::map<std::string_view, const AttributeProto*> call_attributes_;
  int depth_ = 0;
  /// Whether it adds to the graph of the scope around it, where its names could mean other tensors.
  bool is_inlined_ = false;
  std::unordered_map<std::string_view, Binding> bindings_;
  std::unordered_map<std::string_view, const TensorProto*> initializers_;
  std::unordered_map<std::string_view, Omitted> omitted_;
};

/// Stops a lowering that depends on a node which has failed already. It is no Error, as there is nothing to add.
struct Skipped : std::exception {};

}  // namespace ferrule::onnx
