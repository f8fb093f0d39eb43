#include "passes/passes.h"

#include "ops/control_flow.h"

namespace ferrule {

void canonicalize(Graph& graph) {
  graph.tidy();
  for (const Node* node : graph.nodes()) {
    for (Graph* body : bodies_of(*node)) canonicalize(*body);
  }
}

}  // namespace ferrule
