#include "graph/op.h"

#include <algorithm>

#include "base/fail.h"
#include "tensor/elements.h"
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
OpKind Op::kind() const { return rules_->kind; }
bool Op::is_view() const { return rules_->view || kind() == OpKind::Reshaping; }

bool Op::operator==(const Op& other) const {
  return rules_ == other.rules_ && rules_->equal(descriptor_.get(), other.descriptor_.get());
}

void append(std::string& out, const Op& op) { op.rules_->print(op.descriptor_.get(), out); }

void Op::infer(Inference& inference) const { rules_->infer(descriptor_.get(), inference); }

void Op::evaluate(const Evaluation& evaluation) const {
  const auto& outputs = evaluation.outputs;
  if (std::all_of(outputs.begin(), outputs.end(), [](const Tensor& output) { return output.size() == 0; })) return;
  if (kind() == OpKind::Reshaping) {
    copy(evaluation.input(0), outputs[0].reshape(evaluation.input(0).shape()));
  } else if (rules_->view) {
    copy(view(evaluation.inputs, outputs[0].shape()), outputs[0]);
  } else {
    require(rules_->evaluate != nullptr, name(), " has no plain evaluation");
    rules_->evaluate(descriptor_.get(), evaluation);
  }
}

Tensor Op::view(std::span<const Tensor> inputs, const Shape& result) const {
  if (rules_->view) return rules_->view(descriptor_.get(), inputs, result);
  return reshaped_strides(inputs[0], result) ? inputs[0].reshape(result) : Tensor();
}

std::optional<Op> Op::permuted(const Ints& order) const {
  return rules_->permuted ? rules_->permuted(descriptor_.get(), order) : std::nullopt;
}

}  // namespace ferrule
