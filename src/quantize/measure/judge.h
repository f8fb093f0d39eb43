#pragma once

#include "quantize/measure/observer.h"

namespace ferrule::quantizer {

struct Agreement {
  /// As QuantizeReport::error.
  double error = 0;
  std::vector<OutputAgreement> outputs;
};

/// Holds models against the float one, on some samples. Of a decoder, only the logits count.
class Judge {
 public:
  Judge(const Observer& observer, const Model& reference, Samples samples, const DecoderInputs* decoder);

  /// An empty `stage` is not reported.
  Agreement measure(const Model& model, std::string_view stage = {}) const;
  /// The form of an error in which those of independent causes add up.
  double power_of(double error) const { return logits_ ? error : error * error; }

 private:
  Tensors outputs_for(Session& session, size_t sample) const;

  const Observer& observer_;
  Samples samples_;
  std::optional<size_t> logits_;
  TensorStore expected_;
};

}  // namespace ferrule::quantizer
