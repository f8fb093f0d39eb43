#pragma once

#include "language/ports.h"
#include "quantize/data/tensor_store.h"

namespace ferrule::quantizer {

/// Makes all of a decoder's inputs from tokens.
class DecoderInputs {
 public:
  /// None if the model is no decoder.
  static std::optional<DecoderInputs> find(const Signature& signature);

  size_t logits() const { return ports_.logits; }
  /// The position of the tokens among the inputs.
  size_t tokens() const;
  /// For the start of one text, with empty caches.
  Tensors for_tokens(const Tensor& tokens) const;

 private:
  explicit DecoderInputs(const Signature& signature);

  std::vector<Port> inputs_;
  language::DecoderPorts ports_;
};

}  // namespace ferrule::quantizer
