#pragma once

#include <string_view>

#include "base/function_ref.h"
#include "ops/term.h"

// What gradient rules are written with. Each family of operators has a file of them.
namespace ferrule::gradients {

/// One node on the way back. Its rule turns `dy`, the gradient of its first output, into those of its inputs.
class Backward {
 public:
  /// Both lists are by the values' ids.
  Backward(Graph& graph, const Node& node, const std::vector<bool>& varies, Values& gradients)
      : node(node), y(graph, node.output()), dy(graph, gradients[y->id]), varies_(varies), gradients_(gradients) {}

  template <class Descriptor>
  const Descriptor& op() const {
    return *node.as<Descriptor>();
  }
  /// Absent if the input is left out.
  Term input(size_t index) const { return {y.graph(), node.input(index)}; }
  bool wants(size_t index) const { return node.input(index) && varies_[node.input(index)->id]; }

  /// Adds to the gradient of an input. `make` is called only if that is wanted.
  void give(size_t index, FunctionRef<Term()> make);
  /// The same for an input that is broadcast to the output, whose shape `make` gives.
  void give_broadcast(size_t index, FunctionRef<Term()> make);
  /// Differentiates a composition that equals the node. `compose` takes what stands for each input.
  void differentiate(FunctionRef<Term(std::span<const Term>)> compose);
  /// Fails if the gradient of an input from `first` on is wanted.
  void refuse_from(size_t first) const;

  const Node& node;
  const Term y;
  const Term dy;

 private:
  const std::vector<bool>& varies_;
  Values& gradients_;
};

/// Undoes the broadcasting of `from` to `to`, along the leading axes of `gradient`, which are those of `to`.
Term sum_to(Term gradient, const Dims& from, const Dims& to);
/// Zeros of the type and shape of `x`.
Term zeros_like(Term x);
/// The reverse of `x.gather(axis, indices)`: adds each of the `rows` to its place in zeros of the given `sizes`.
Term add_rows(Term sizes, int64_t axis, Term indices, Term rows);
/// The sizes of `x`, with another along one axis.
Term sizes_with(Term x, int64_t axis, Term size);

struct Rule {
  std::string_view name;
  void (*apply)(Backward& back);
};
using Rules = std::span<const Rule>;

Rules elementwise_rules();
Rules indexing_rules();
Rules movement_rules();
Rules product_rules();
Rules reduction_rules();

}  // namespace ferrule::gradients
