#pragma once

#include "runtime/plan.h"

namespace ferrule {

/// The first half of planning: runs a stage's shape rules with numbers for symbols, and works out its shape arithmetic.
class StageSizes {
 public:
  StageSizes(const Graph& graph, const Stage& stage, std::span<const Binding> bindings);

  const TensorInfo& operator[](const Value* value) const { return bound_[value->id] ? *bound_[value->id] : *value; }
  Shape shape(const Value* value) const { return to_shape((*this)[value].shape); }

 private:
  void infer(const Node& node, bool folds);
  void bind(const Value* value, TensorInfo&& info);

  /// By a value's id; null where the graph knew it all already, so a model of fixed sizes runs no rule again.
  std::vector<const TensorInfo*> bound_;
  std::vector<TensorInfo> storage_;
  std::vector<const TensorInfo*> operands_;
  std::vector<TensorInfo> results_;
};

}  // namespace ferrule
