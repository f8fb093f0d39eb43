#pragma once

#include <vector>

#include "ferrule/ops/op.h"
#include "ferrule/session.h"

namespace ferrule {

/// One operator, bound to the caller's tensors. Each `run` reads what the inputs then hold, and fills the outputs.
class FERRULE_API PreparedOp {
 public:
  struct Input {
    Input(Tensor tensor = {}) : tensor(std::move(tensor)) {}
    Tensor tensor;
    bool is_constant = false;
  };
  /// Marks an input that is read once, now. Weights are then packed once.
  static Input constant(Tensor tensor);

  /// Checks the types and shapes, picks the kernel and allocates. The outputs that are not given are allocated too;
  /// those that are give their types, and so a quantised result its scale.
  PreparedOp(const Op& op, ListView<Input> inputs, ListView<Tensor> outputs = {}, const SessionOptions& options = {},
             const LoadOptions& load_options = {});

  void run() { session_.run_into(inputs_, outputs_); }
  const Tensor& output(size_t index = 0) const { return outputs_.at(index); }

 private:
  Model build(const Op& op, ListView<Input> inputs, const LoadOptions& options);

  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  Session session_;
};

}  // namespace ferrule
