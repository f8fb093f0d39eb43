#include "backends/cpu/sequence.h"

#include "backends/cpu/copy.h"
#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/numbers.h"
#include "tensor/types.h"

namespace ferrule::cpu {
namespace {

using Place = Sequence::Place;
constexpr size_t kMostOperands = 16;

Tensor from_first_element(const Tensor& operand) {
  return unbound_tensor(operand.type(), operand.shape()).as_strided(operand.shape(), operand.strides(), 0);
}

void* address_of(const Place& place, const Call& call) {
  void* base = place.base == Place::Base::Input     ? call.inputs[place.index]
               : place.base == Place::Base::Output  ? call.outputs[place.index]
               : place.base == Place::Base::Scratch ? call.scratch + place.index
                                                    : place.view.storage();
  return bytes_of(base) + place.view.offset() * size_of(place.view.type());
}

}  // namespace

Place Sequence::input(size_t index) const {
  return {Place::Base::Input, static_cast<int64_t>(index), from_first_element(planning_.inputs[index])};
}

Place Sequence::output(size_t index) const {
  return {Place::Base::Output, static_cast<int64_t>(index), from_first_element(planning_.outputs[index])};
}

Place Sequence::temporary(const ElementType& type, const Shape& shape) {
  Tensor view = unbound_tensor(type, shape);
  return {Place::Base::Scratch, temporaries_.add(static_cast<int64_t>(view.byte_size())), std::move(view)};
}

void Sequence::add(FunctionRef<Step(const Planning&)> plan, std::vector<Place> inputs,
                   const std::vector<Place>& outputs) {
  if (std::ranges::all_of(outputs, [](const Place& output) { return output.view.size() == 0; })) return;
  const size_t input_count = inputs.size();
  std::vector<Place> operands = std::move(inputs);
  operands.insert(operands.end(), outputs.begin(), outputs.end());
  std::vector<Tensor> tensors;
  tensors.reserve(operands.size());
  for (const Place& operand : operands) tensors.push_back(operand.view);
  const std::span<const Tensor> all = tensors;
  Step step = plan({all.first(input_count), all.subspan(input_count), planning_.info, planning_.threads});
  parts_.push_back({std::move(step), std::move(operands), input_count});
}

void Sequence::add(const Chain& chain, std::vector<Place> inputs, const Place& output) {
  add([&](const Planning& part) { return plan_chain(chain, part); }, std::move(inputs), {output});
}

void Sequence::copy(const Place& from, const Place& to) {
  add([&](const Planning& planning) { return plan_copy(kernels_, from.view, to.view, planning.threads); }, {from},
      {to});
}

Step Sequence::finish() && {
  Step whole;
  for (const Part& part : parts_) {
    whole.scratch_bytes = std::max(whole.scratch_bytes, part.step.scratch_bytes);
    whole.flops += part.step.flops;
  }
  whole.scratch_bytes += temporaries_.size();
  whole.run = [parts = std::move(parts_), scratch = temporaries_.size()](const Call& call) {
    std::array<void*, kMostOperands> addresses;
    for (const Part& part : parts) {
      for (size_t k = 0; k < part.operands.size(); ++k) addresses[k] = address_of(part.operands[k], call);
      part.step.run({addresses.data(), addresses.data() + part.input_count, call.scratch + scratch, call.cancellation});
    }
  };
  return whole;
}

void convert_operands_to_floats(Draft& draft) {
  const auto conversions = [&](std::vector<Operand>& operands, bool to_floats) {
    std::vector<Chain> chains(operands.size());
    for (size_t k = 0; k < operands.size(); ++k) {
      const ElementType& type = operands[k].value->type;
      if (type == DataType::Float32 || !is_like_floats(type)) continue;
      draft.note_slow_path(text("it computes in float32, so ", type.data_type(), " is converted on the way"));
      operands[k].layout = Layout::DenseLastAxis;
      chains[k] = to_floats ? Chain::conversion(draft.kernels, type, DataType::Float32)
                            : Chain::conversion(draft.kernels, DataType::Float32, type);
    }
    return chains;
  };
  const auto chains = std::make_shared<const std::array<std::vector<Chain>, 2>>(
      std::array{conversions(draft.compiled.inputs, true), conversions(draft.compiled.outputs, false)});
  const auto none = [](const std::vector<Chain>& side) { return std::ranges::all_of(side, &Chain::empty); };
  if (std::ranges::all_of(*chains, none)) return;

  draft.compiled.plan = [chains, &kernels = draft.kernels,
                         plan = std::move(draft.compiled.plan)](const Planning& planning) {
    const auto& [into, out_of] = *chains;
    Sequence sequence(kernels, planning);
    const auto in_floats = [&](const Chain& chain, const Place& place) {
      return chain.empty() ? place : sequence.temporary(DataType::Float32, place.view.shape());
    };
    const auto convert = [&](const Chain& chain, const Place& from, const Place& to) {
      if (!chain.empty()) sequence.add(chain, {from}, to);
    };
    std::vector<Place> inputs;
    std::vector<Place> outputs;
    for (size_t k = 0; k < into.size(); ++k) {
      inputs.push_back(in_floats(into[k], sequence.input(k)));
      convert(into[k], sequence.input(k), inputs[k]);
    }
    for (size_t k = 0; k < out_of.size(); ++k) outputs.push_back(in_floats(out_of[k], sequence.output(k)));
    sequence.add(plan, std::move(inputs), outputs);
    for (size_t k = 0; k < out_of.size(); ++k) convert(out_of[k], outputs[k], sequence.output(k));
    return std::move(sequence).finish();
  };
}

std::string refusal_unless_like_floats(const Node& node, size_t count) {
  Values values(node.inputs.begin(), node.inputs.begin() + std::min(count, node.inputs.size()));
  values.insert(values.end(), node.outputs.begin(), node.outputs.end());
  for (const Value* value : values) {
    if (value && !is_like_floats(value->type)) return text("it has no kernel for ", value->type);
  }
  return {};
}

}  // namespace ferrule::cpu
