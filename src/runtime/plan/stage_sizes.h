#pragma once

#include "runtime/plan/plan.h"
#include "runtime/plan/value_map.h"

namespace ferrule {

/// The first half of planning: runs a stage's shape rules with numbers for symbols, and works out its shape arithmetic.
class StageSizes {
 public:
  StageSizes(const Stage& stage, std::span<const Binding> bindings);

  const TensorInfo& operator[](const Value* value) const {
    const TensorInfo* info = bound_.find(value);
    return info ? *info : *value;
  }
  Shape shape(const Value* value) const { return to_shape((*this)[value].shape); }

 private:
  void infer(const Node& node, bool folds);
  void bind(const Value* value, TensorInfo&& info);

  /// None where the graph knew it all already, so a model of fixed sizes runs no rule again.
  ValueMap<TensorInfo> bound_;
  std::vector<const TensorInfo*> operands_;
  std::vector<TensorInfo> results_;
};

}  // namespace ferrule
