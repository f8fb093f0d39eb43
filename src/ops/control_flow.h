#pragma once

#include "graph/graph.h"

// Operators with nested graphs. A body sees nothing of the graph around it: what it captures is passed as inputs.
namespace ferrule {

struct Body {
  std::shared_ptr<Graph> graph;
  bool operator==(const Body&) const = default;
};
void append(std::string& out, const Body& body);

/// Inputs: a condition of one element, then the inputs that both branches take. The branches' outputs agree in type
/// and rank; if the ranks differ, the shape rule throws NeedsInputs, since the condition must then be a constant.
struct If {
  Body then_branch;
  Body else_branch;
  static constexpr OpKind kKind = OpKind::ControlFlow;
  FERRULE_OP(If, then_branch, else_branch);
};

/// Inputs: an optional int64 limit on the trips, a bool condition for the first trip, `carried` initial values, and
/// the captures. Outputs: the carried values' last values, then each scanned value stacked along a new first axis.
///
/// The body takes the trip's number (an int64 scalar), the carried values and the captures. It gives the condition for
/// the next trip, the carried values, and the scanned ones. Where a carried value's size changes from trip to trip, the
/// body's input must have a symbol.
struct Loop {
  Body body;
  int64_t carried = 0;
  static constexpr OpKind kKind = OpKind::ControlFlow;
  FERRULE_OP(Loop, body, carried);
};

/// The nested graphs of a node, for passes to rewrite in place.
std::vector<Graph*> bodies_of(const Node& node);

}  // namespace ferrule
