#include "quantize/data/decoder_inputs.h"

#include <algorithm>

#include "tensor/elements.h"

namespace ferrule::quantizer {

using language::Role;

DecoderInputs::DecoderInputs(const Signature& signature) : inputs_(signature.inputs), ports_(signature) {
  // An exporter may leave the depth of a cache free on its way in.
  for (const auto [input, output] : ports_.states) {
    std::vector<Axis>& past = inputs_[input].shape.value();
    const std::vector<Axis> present = signature.outputs[output].shape.value_or(past);
    for (size_t axis = 0; axis < past.size() && past.size() == present.size(); ++axis) {
      if (past[axis].size == Axis::kFree) past[axis] = present[axis];
    }
  }
}

std::optional<DecoderInputs> DecoderInputs::find(const Signature& signature) {
  try {
    return DecoderInputs(signature);
  } catch (const Error&) {
    return std::nullopt;
  }
}

size_t DecoderInputs::tokens() const { return std::ranges::find(ports_.roles, Role::Tokens) - ports_.roles.begin(); }

Tensors DecoderInputs::for_tokens(const Tensor& tokens) const {
  const int64_t count = tokens.size();
  Tensors tensors;
  for (const Port& port : inputs_) {
    const Role role = ports_.roles[tensors.size()];
    // A free axis is the batch of one, or else the length of a cache.
    Shape shape;
    for (const Axis& axis : port.shape.value()) {
      shape.push_back(axis.size != Axis::kFree ? axis.size : role == Role::State && !shape.empty() ? 0 : 1);
    }
    const bool is_for_each_token = role == Role::Tokens || role == Role::Positions || role == Role::Mask;
    if (is_for_each_token && !shape.empty()) shape.back() = count;
    if (role == Role::Tokens || role == Role::Positions) {
      const Ints numbers = role == Role::Tokens ? integers(tokens) : iota(0, count);
      tensors.push_back(tensor_of_integers(port.type, {count}, numbers).broadcast(shape));
    } else {
      const int64_t number = role == Role::End ? count : role == Role::Mask || role == Role::UsesCache ? 1 : 0;
      tensors.push_back(filled(port.type, shape, static_cast<double>(number)));
    }
  }
  return tensors;
}

}  // namespace ferrule::quantizer
