#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>

#include "base/text.h"
#include "ferrule/ops/op.h"
#include "graph/tensor_info.h"
#include "tensor/layout.h"

namespace ferrule {

class Cancellation;
class RunObjects;

/// What a shape rule works with. It runs at load, when sizes may be symbols, and again for each plan, when they are
/// numbers. So it must check everything that evaluation relies on, with `conflict` where a size may be a symbol.
class Inference {
 public:
  Inference(std::span<const TensorInfo* const> inputs, std::vector<TensorInfo>& outputs)
      : inputs_(inputs), outputs_(outputs) {}

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index]; }
  /// Fails if the input is absent.
  const TensorInfo& input(size_t index) const;

  /// The elements of an integer input that decides the shape of an output; symbols where they are not known yet.
  /// Asking for them is what makes the planner provide them, so a rule must ask whether or not other sizes are known.
  std::vector<Dim> sizes(size_t index);
  /// The same for an input of any type: null until its elements are known.
  const Tensor* data(size_t index);

  /// Adds the next output. `type` is the default, which whoever builds the node may override.
  TensorInfo& output(ElementType type, const Dims& shape);

  /// Bit `i` is set if the rule asked for the elements of input `i`.
  uint32_t size_inputs() const { return size_inputs_; }

 private:
  std::span<const TensorInfo* const> inputs_;
  std::vector<TensorInfo>& outputs_;
  uint32_t size_inputs_ = 0;
};

/// The elements of a small, plain integer tensor, as far as they are known; none for any other tensor.
std::optional<std::vector<Dim>> small_integers(const TensorInfo& info);

/// What a plain evaluation works with. Inputs may have any strides; outputs are allocated and contiguous, and at
/// least one of them has elements.
struct Evaluation {
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  /// Null if nothing can cancel it.
  Cancellation* cancellation = nullptr;
  /// Null unless an operand holds strings or items, which happens only in a run.
  RunObjects* objects = nullptr;

  /// For an evaluation whose work outgrows its tensors: see Cancellation::check_after.
  void may_stop_after(int64_t work) const;
  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  const Tensor& input(size_t index) const { return inputs[index]; }
  const Tensor& output(size_t index = 0) const { return outputs[index]; }
};

/// An operator's behaviour, gathered from its descriptor by graph/define_op.h.
struct OpRules {
  std::string_view name;
  OpKind kind;
  std::shared_ptr<const void> (*copy)(const void* descriptor);
  bool (*equal)(const void* a, const void* b);
  void (*print)(const void* descriptor, std::string& out);
  void (*infer)(const void* descriptor, Inference& inference);
  void (*evaluate)(const void* descriptor, const Evaluation& evaluation);
  Tensor (*view)(const void* descriptor, std::span<const Tensor> inputs, const Shape& result);  // May be null.
  std::optional<Op> (*permuted)(const void* descriptor, const Ints& order);                     // May be null.
  /// Whether its operands may be strings or sequences.
  bool takes_objects;
};

OpKind kind_of(const Op& op);
/// The shape rule.
void infer(const Op& op, Inference& inference);
/// The plain evaluation, which is the operator's specification.
void evaluate(const Op& op, const Evaluation& evaluation);

/// Whether the result may be a view of input 0.
bool is_view(const Op& op);
/// That view, of shape `result`; no tensor if the strides allow none. Input 0 needs no storage.
Tensor view_of(const Op& op, std::span<const Tensor> inputs, const Shape& result);

/// For an operator whose input 0 is `x.permute(order)`: the one that does the same work on `x`, with the other inputs
/// unchanged, so that only its results need permuting by `order`. None if there is no such operator.
std::optional<Op> permuted_op(const Op& op, const Ints& order);

/// The name and the fields.
void append(std::string& out, const Op& op);

}  // namespace ferrule
