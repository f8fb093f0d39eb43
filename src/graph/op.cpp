#include "graph/op.h"

#include <algorithm>

#include "base/cancellation.h"
#include "base/fail.h"
#include "tensor/elements.h"
#include "tensor/objects.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// Enough for the pads of a tensor of any rank, and for the lengths of a long split.
constexpr int64_t kMaxSizeCount = 64;

}  // namespace

std::optional<std::vector<Dim>> small_integers(const TensorInfo& info) {
  if (!info.sizes.empty()) return info.sizes;
  if (!info.data || is_real(info.type) || info.data.size() > kMaxSizeCount) return std::nullopt;
  const Ints numbers = integers(info.data);
  return std::vector<Dim>(numbers.begin(), numbers.end());
}

const TensorInfo& Inference::input(size_t index) const {
  require(has(index), "input ", index, " is missing");
  return *inputs_[index];
}

std::vector<Dim> Inference::sizes(size_t index) {
  const TensorInfo& info = input(index);
  require(!is_real(info.type), "input ", index, " gives sizes, so it must hold integers, not ", info.type);
  size_inputs_ |= 1U << index;
  if (auto known = small_integers(info)) return *std::move(known);
  const int64_t count = product(info.shape).number();
  require(count <= kMaxSizeCount, "input ", index, " gives ", count, " sizes, which is too many");
  std::vector<Dim> symbols(count);
  std::generate(symbols.begin(), symbols.end(), Dim::fresh);
  return symbols;
}

const Tensor* Inference::data(size_t index) {
  size_inputs_ |= 1U << index;
  return input(index).data ? &input(index).data : nullptr;
}

TensorInfo& Inference::output(ElementType type, const Dims& shape) {
  Shape known;
  for (const Dim& size : shape) known.push_back(size.known() ? size.number() : 1);
  element_count(known);
  TensorInfo& info = outputs_.emplace_back();
  info.type = std::move(type);
  info.shape = shape;
  return info;
}

Op::Op(const OpRules& rules, const void* descriptor) : rules_(&rules), descriptor_(rules.copy(descriptor)) {}

std::string_view Op::name() const { return rules_->name; }

bool Op::operator==(const Op& other) const {
  return rules_ == other.rules_ && rules_->equal(descriptor_.get(), other.descriptor_.get());
}

struct OpParts {
  explicit OpParts(const Op& op) : rules(*op.rules_), descriptor(op.descriptor_.get()) {}
  const OpRules& rules;
  const void* descriptor;
};

void Evaluation::may_stop_after(int64_t work) const {
  if (cancellation) cancellation->check_after(work);
}

OpKind kind_of(const Op& op) { return OpParts(op).rules.kind; }

void infer(const Op& op, Inference& inference) {
  const auto [rules, descriptor] = OpParts(op);
  for (size_t k = 0; k < inference.input_count() && !rules.takes_objects; ++k) {
    if (inference.has(k) && holds_objects(inference.input(k).type))
      fail(rules.name, " does not take a ", inference.input(k).type);
  }
  rules.infer(descriptor, inference);
}

void evaluate(const Op& op, const Evaluation& evaluation) {
  const auto [rules, descriptor] = OpParts(op);
  const auto& outputs = evaluation.outputs;
  if (std::all_of(outputs.begin(), outputs.end(), [](const Tensor& output) { return output.size() == 0; })) return;
  if (rules.kind == OpKind::Reshaping) {
    copy(evaluation.input(0), outputs[0].reshape(evaluation.input(0).shape()));
  } else if (rules.view) {
    copy(rules.view(descriptor, evaluation.inputs, outputs[0].shape()), outputs[0]);
  } else {
    require(rules.evaluate != nullptr, rules.name, " has no plain evaluation");
    rules.evaluate(descriptor, evaluation);
  }
}

bool is_view(const Op& op) { return OpParts(op).rules.view || kind_of(op) == OpKind::Reshaping; }

Tensor view_of(const Op& op, std::span<const Tensor> inputs, const Shape& result) {
  const auto [rules, descriptor] = OpParts(op);
  if (rules.view) return rules.view(descriptor, inputs, result);
  return reshaped_strides(inputs[0], result) ? inputs[0].reshape(result) : Tensor();
}

std::optional<Op> permuted_op(const Op& op, const Ints& order) {
  const auto [rules, descriptor] = OpParts(op);
  return rules.permuted ? rules.permuted(descriptor, order) : std::nullopt;
}

void append(std::string& out, const Op& op) {
  const auto [rules, descriptor] = OpParts(op);
  rules.print(descriptor, out);
}

}  // namespace ferrule
