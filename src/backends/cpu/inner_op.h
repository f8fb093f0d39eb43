#pragma once

#include "backends/cpu/draft.h"

namespace ferrule::cpu {

/// A node that stands in for part of another's work, compiled in a graph of its own.
class InnerOp {
 public:
  InnerOp(const Op& op, const TensorInfo& input, const std::vector<Tensor>& constants, const ElementType& result,
          void (*compile)(const Node&, Draft&), Draft& outer);

  Step plan(const Tensor& input, const Tensor& output, int threads) const;

 private:
  Graph graph_;
  CompiledOp compiled_;
};

}  // namespace ferrule::cpu
