#pragma once

#include <map>
#include <string>

#include "formats/tflite/file/records.h"
#include "graph/graph.h"

namespace ferrule::tflite {

/// For the variables that may change their shape, by name: bit `i` is set if the size of axis `i` may change.
using ChangingAxes = std::map<std::string, uint32_t>;

/// From the shapes that the file declares for what is assigned, in any of its subgraphs.
ChangingAxes find_changing_axes(const ModelRecord& model);
/// The name of the variable that a VAR_HANDLE stands for.
std::string variable_name(const OperatorRecord& handle);

/// The values that the model's variables have at the current point of one graph. A variable becomes a state of the
/// graph when it is first touched, so the graph's own inputs must all have been added by then.
class Variables {
 public:
  Variables(Graph& graph, const ChangingAxes& changing_axes) : changing_axes(changing_axes), graph_(graph) {}

  Value* read(const State& variable);
  /// Keeps the bits of `value`, whose data type and shape must suit the variable.
  void assign(const State& variable, Value* value);
  /// Adds the last values to the graph, after its own outputs.
  void add_outputs();

  const ChangingAxes& changing_axes;

 private:
  Dims shape_of(const State& variable) const;

  Graph& graph_;
  std::map<std::string, Value*> current_;
};

}  // namespace ferrule::tflite
