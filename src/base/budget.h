#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ferrule/error.h"
#include "ferrule/model_limits.h"

// Holds a load, or the making of a plan, to its Limits. Nodes and tensors are made in hundreds of places, so the
// budget belongs to the thread and is not passed along. Outside `within`, only nesting is limited.
namespace ferrule {

/// Ends a load. It is no Error until it leaves `within`, since importers and passes go on after one of those.
class Overrun : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What has been spent. It is the thread's from its construction to its destruction.
struct Budget {
  explicit Budget(const Limits& limits);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  const Limits limits;
  uint64_t operators = 0;
  uint64_t nodes = 0;
  uint64_t folded_bytes = 0;
  uint64_t weight_bytes = 0;
  bool counts_nodes = true;
  Budget* const outer;
};

/// Does `action` on a new budget.
template <class Action>
auto within(const Limits& limits, Action action) {
  Budget budget(limits);
  try {
    return action();
  } catch (const Overrun& overrun) {
    throw Error(overrun.what());
  }
}

/// While one lives, nodes are not counted. That is for compiling, whose work is in line with the graph that it gets.
class UncountedNodes {
 public:
  UncountedNodes();
  ~UncountedNodes();
  UncountedNodes(const UncountedNodes&) = delete;
  UncountedNodes& operator=(const UncountedNodes&) = delete;

 private:
  bool outer_;
};

/// The message for something that is past the limit `name`.
std::string past_limit(std::string_view what, std::string_view name, uint64_t limit);

// These throw Overrun.

/// A node of a graph, or an operator of a file, which may make none. One with very many `operands` counts as several.
void spend_node(size_t operands);
void spend_operator(size_t operands);
/// Fails ahead of the work if a model has too many operators.
void check_operator_count(uint64_t count);
void check_nesting(uint64_t depth);
void spend_weight_bytes(uint64_t bytes);

// These throw a LimitError. The caller can add the node to it, or do without the work.

void check_tensor_bytes(double bytes);
void check_tensor_bytes(const Limits& limits, double bytes);
void check_working_bytes(const Limits& limits, double bytes);
/// Comes before work that a load may do ahead. A plain evaluation calls it for any that outgrows its tensors.
void spend_folding(double cost);

}  // namespace ferrule
