#pragma once

#include "graph/graph.h"

namespace ferrule {

/// Adds the computations of one graph to another, on other inputs. The shape rules run again.
class Replay {
 public:
  /// The nodes of `source` must be in running order.
  Replay(const Graph& source, Graph& target) : source_(source), target_(target), copies_(source.value_count()) {}

  /// What reads `value` gets `substitute`, and what only `value` needs is left out.
  void bind(const Value* value, Value* substitute) { copies_[value->id] = substitute; }
  /// Binds `value` to a new input of the same name.
  Value* make_input(const Value* value, const TensorInfo& info);
  /// Adds the source's first inputs: as many as there are `infos`.
  void make_inputs(std::span<const TensorInfo> infos);

  /// Adds whatever these values need. Every input among that must be bound.
  Values operator()(const Values& wanted);
  Value* operator()(Value* wanted) { return (*this)(Values{wanted})[0]; }
  /// Gives the target these outputs, and tidies it.
  void finish(const Values& outputs);

 private:
  Value* copy_of(const Value* value);

  const Graph& source_;
  Graph& target_;
  Values copies_;
};

/// What is known of each value.
std::vector<TensorInfo> infos_of(std::span<Value* const> values);
/// The same computation on other inputs.
Graph replay(const Graph& source, std::span<const TensorInfo> inputs);

}  // namespace ferrule
