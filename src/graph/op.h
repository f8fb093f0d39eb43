#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>

#include "base/text.h"
#include "graph/tensor_info.h"
#include "tensor/layout.h"

namespace ferrule {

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

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  const Tensor& input(size_t index) const { return inputs[index]; }
  const Tensor& output(size_t index = 0) const { return outputs[index]; }
};

/// What passes and the planner may assume of an operator. A descriptor states it as `static constexpr OpKind kKind`.
enum class OpKind : uint8_t {
  General,
  /// Each output element depends on the same element of each input, after broadcasting.
  Elementwise,
  /// Gives input 0 another shape, with its elements in the same order.
  Reshaping,
  /// Gives other results each time, so it is never folded or merged with a twin.
  Random,
  /// Has nested graphs, which the runtime runs.
  ControlFlow,
};

class Op;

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
};

/// Any descriptor, such as `Softmax{.axis = 1}`. Immutable, and cheap to copy.
class Op {
 public:
  template <class Descriptor>
  requires requires { Descriptor::kRules; }
  Op(const Descriptor& descriptor) : rules_(&Descriptor::kRules), descriptor_(rules_->copy(&descriptor)) {}

  /// Null if this is another operator.
  template <class Descriptor>
  const Descriptor* as() const {
    return rules_ == &Descriptor::kRules ? static_cast<const Descriptor*>(descriptor_.get()) : nullptr;
  }

  std::string_view name() const { return rules_->name; }
  OpKind kind() const { return rules_->kind; }
  bool operator==(const Op& other) const {
    return rules_ == other.rules_ && rules_->equal(descriptor_.get(), other.descriptor_.get());
  }

  /// The shape rule.
  void infer(Inference& inference) const;
  /// The plain evaluation, which is the operator's specification.
  void evaluate(const Evaluation& evaluation) const;

  /// Whether the result may be a view of input 0.
  bool is_view() const { return rules_->view || kind() == OpKind::Reshaping; }
  /// That view, of shape `result`; no tensor if the strides allow none. Input 0 needs no storage.
  Tensor view(std::span<const Tensor> inputs, const Shape& result) const;

  /// For an operator whose input 0 is `x.permute(order)`: the one that does the same work on `x`, with the other inputs
  /// unchanged, so that only its results need permuting by `order`. None if there is no such operator.
  std::optional<Op> permuted(const Ints& order) const;

  /// The name and the fields.
  friend void append(std::string& out, const Op& op) { op.rules_->print(op.descriptor_.get(), out); }

 private:
  const OpRules* rules_;
  std::shared_ptr<const void> descriptor_;
};

}  // namespace ferrule

/// Lists a struct's fields once; printing and comparing follow from it.
#define FERRULE_FIELDS(Name, ...)                               \
  static constexpr std::string_view kName = #Name;              \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  template <class Visit>                                        \
  void visit_fields(Visit visit) const {                        \
    visit(__VA_ARGS__);                                         \
  }                                                             \
  bool operator==(const Name&) const = default

/// Makes a struct a descriptor. Its family's source file defines `infer` and `evaluate`, and ends with
/// FERRULE_DEFINE_OP. It may also declare `kKind`, `permuted`, and `view`, which then stands in for `evaluate`.
#define FERRULE_OP(Name, ...)                \
  static const OpRules kRules;               \
  void infer(Inference& in) const;           \
  void evaluate(const Evaluation& io) const; \
  FERRULE_FIELDS(Name, __VA_ARGS__)
