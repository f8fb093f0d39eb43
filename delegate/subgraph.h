#pragma once

#include <memory>
#include <string>
#include <vector>

#include "litert.h"

namespace ferrule::delegate {

/// A copy of a node of LiteRT's. What it points to lasts as long as the interpreter, even once the node is replaced.
struct Operator {
  litert::Node node;
  litert::Registration registration;
  /// The runtime is known to be at least of this release of version 2.
  int minor_release = 0;

  std::span<const int> inputs() const { return items_of(node.inputs); }
  std::span<const int> outputs() const { return items_of(node.outputs); }
};

/// Operators in running order, and the indices of the tensors by which a run reaches them.
struct Subgraph {
  std::vector<Operator> operators;
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// Read and written in place.
  std::vector<int> variables;
};

using OwnedArray = std::unique_ptr<litert::Array<int>, void (*)(void*)>;
OwnedArray make_array(std::span<const int> items);

/// Throws unless a function of LiteRT's has succeeded. `action` completes "LiteRT could not".
void check(litert::Status status, const std::string& action);

}  // namespace ferrule::delegate
