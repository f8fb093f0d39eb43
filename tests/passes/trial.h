#pragma once

#include "ops/term.h"
#include "support/graphs.h"

namespace ferrule::testing {

/// Builds a small model, with seeded inputs and weights.
class Sketch {
 public:
  /// An input of `shape`. The graph knows the sizes of `free_axes` only as symbols, one for each size.
  Term input(const Shape& shape, const Ints& free_axes = {}, const ElementType& type = {});
  Term weights(const Shape& shape, const ElementType& type = {});
  Term constant(const Tensor& tensor) { return {graph, graph.constant(tensor)}; }
  /// Makes `x` an output too.
  Term keep(Term x);
  /// An ONNX convolution: channels first, square, and padded to keep the size.
  Term conv(Term x, int64_t channels, int64_t kernel = 1);

  Graph graph;
  Tensors inputs;

 private:
  Random random_{1};
  std::vector<Dim> symbols_;
};

using Recipe = std::function<Term(Sketch&)>;

struct Canonical {
  Graph graph;
  /// In running order, with "q" before those that give a quantised type. Reshapes and size arithmetic are left out.
  std::string operators;

  int64_t count(std::string_view name) const;
  /// The first node that has this operator, which must be there.
  template <class Descriptor>
  const Node& first() const {
    for (const Node* node : graph.nodes()) {
      if (node->as<Descriptor>()) return *node;
    }
    throw Error(text("there is no ", Descriptor::kName, " in ", operators));
  }
};

/// The canonical form of a model. Fails the test unless it gives the results of the model as it is written.
Canonical canonical(const Recipe& recipe, double tolerance = 1e-5);

inline std::string operators_of(const Recipe& recipe, double tolerance = 1e-5) {
  return canonical(recipe, tolerance).operators;
}

}  // namespace ferrule::testing
