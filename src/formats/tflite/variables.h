#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

namespace ferrule::tflite {

/// The values that the model's variables have at the current point of one graph. A variable becomes a state of the
/// graph when it is first touched, so the graph's own inputs must all have been added by then.
class Variables {
 public:
  explicit Variables(Graph& graph) : graph_(graph) {}

  Value* read(const State& variable);
  /// Keeps the bits of `value`, whose data type and shape must be the variable's.
  void assign(const State& variable, Value* value);
  /// Adds the last values to the graph, after its own outputs.
  void add_outputs();

 private:
  Graph& graph_;
  std::map<std::string, Value*> current_;
};

}  // namespace ferrule::tflite
