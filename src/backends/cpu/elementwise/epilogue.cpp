#include "backends/cpu/elementwise/epilogue.h"

#include <cmath>

#include "backends/cpu/numbers.h"

namespace ferrule::cpu {
namespace {

bool is_one_row(const Dims& shape) {
  return shape.empty() || std::all_of(shape.begin(), shape.end() - 1, [](Dim size) { return size == 1; });
}

bool is_one_column(const Dims& shape) { return shape.empty() || shape.back() == 1; }

/// Whether `operand` broadcasts to `shape` as a matrix, a row, a column or a scalar does.
bool broadcasts_as_matrix(const Dims& operand, const Dims& shape) {
  const bool same_rows = operand.size() == shape.size() && std::equal(shape.begin(), shape.end() - 1, operand.begin());
  return (same_rows || is_one_row(operand)) && (is_one_column(operand) || operand.back() == shape.back());
}

/// What `node` adds to `value`, if it is a sum of two whole float tensors.
const Value* residual_of(const Node& node, const Value* value) {
  const auto* binary = node.as<Binary>();
  if (!binary || binary->kind != BinaryKind::Add || !value->sole_reader()) return nullptr;
  const Value* other = node.input(node.input(0) == value ? 1 : 0);
  const bool fits = other->type == value->type && other->shape == value->shape;
  return fits && is_float(value->type.data_type()) && node.output()->type == value->type ? other : nullptr;
}

const Unary* clamp_of(const Node& node, const Value* value) {
  const auto* unary = node.as<Unary>();
  const bool clamps = unary && unary->kind == UnaryKind::Clamp && unary->alpha <= unary->beta;
  return clamps && value->sole_reader() && is_like_floats(value->type) && node.output()->type == value->type ? unary
                                                                                                             : nullptr;
}

}  // namespace

Epilogue::Epilogue(const Value* value, Abilities abilities, Draft& draft)
    : output_stage_(output_stage_of(value->type)) {
  const std::vector<const Node*> nodes = Chain::take_followers(
      value, draft, [&](const Value* input) { return broadcasts_as_matrix(input->shape, value->shape); },
      [&](const Value* result) { return size_of(result->type) == size_of(value->type); });
  result_ = nodes.empty() ? value : nodes.back()->output();

  std::span<const Node* const> rest = nodes;
  const auto absorb = [&] {
    value = rest[0]->output();
    rest = rest.subspan(1);
  };
  if (const Value* residual = abilities.adds && !rest.empty() ? residual_of(*rest[0], value) : nullptr) {
    addend_ = draft.read(residual, Layout::Rows);
    absorb();
  }
  if (const Unary* clamp = abilities.clamps && !rest.empty() ? clamp_of(*rest[0], value) : nullptr) {
    output_stage_ = output_stage_of(value->type, *clamp);
    absorb();
  }
  if (rest.empty()) return;

  chain_ = Chain(draft.kernels, rest);
  for (const Value* input : chain_.inputs()) {
    chain_inputs_.push_back({input == value ? kAbsent : draft.read(input, Layout::Rows), !is_one_row(input->shape),
                             is_one_column(input->shape) ? 0 : size_of(input->type)});
  }
}

Epilogue::Epilogue(const Value* value) : result_(value), output_stage_(output_stage_of(DataType::Float32)) {}

Epilogue::Planned::Planned(const Epilogue& epilogue, const Planning& planning) : epilogue_(&epilogue) {
  const auto stride_of = [&](size_t position) {
    const Tensor& operand = planning.inputs[position];
    return row_stride(operand) * size_of(operand.type());
  };
  if (epilogue.addend_ != kAbsent) {
    addend_stride_ = stride_of(epilogue.addend_);
    addend_size_ = size_of(planning.inputs[epilogue.addend_].type());
  }
  for (size_t k = 0; k < epilogue.chain_inputs_.size(); ++k) {
    const ChainInput& input = epilogue.chain_inputs_[k];
    strides_[k] = input.position != kAbsent && input.varies_by_row ? stride_of(input.position) : 0;
  }
}

Source Epilogue::Planned::addend(const Call& call, int64_t row, int64_t column) const {
  if (epilogue_->addend_ == kAbsent) return {};
  return {call.input(epilogue_->addend_) + row * addend_stride_ + column * addend_size_, addend_stride_};
}

void Epilogue::Planned::apply(const Call& call, Target out, Range rows, Range columns) const {
  if (!has_chain()) return;
  std::array<MapInput, Chain::kMostInputs> inputs;
  for (size_t k = 0; k < epilogue_->chain_inputs_.size(); ++k) {
    const auto [position, varies_by_row, column_stride] = epilogue_->chain_inputs_[k];
    inputs[k] = position == kAbsent
                    ? MapInput{out.data, out.stride, false}
                    : MapInput{call.input(position) + rows.begin * strides_[k] + columns.begin * column_stride,
                               strides_[k], column_stride == 0};
  }
  const ScopedDenormals as_if_not_fused(Denormals::Keep);
  epilogue_->chain_.run(inputs.data(), out, rows.size(), columns.size());
}

}  // namespace ferrule::cpu
