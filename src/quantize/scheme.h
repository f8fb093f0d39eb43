#pragma once

#include "quantize/measure/observer.h"

namespace ferrule::quantizer {

/// For each of a scheme's layers: whether it takes its wider form.
using Widened = std::vector<bool>;

/// A way to quantise a model, already calibrated. Each layer has a narrow form, and a wide one that errs less.
class Scheme {
 public:
  virtual ~Scheme() = default;

  /// For each layer, what its wide form costs in time, in any unit.
  virtual std::vector<double> prices() const = 0;
  /// The float model with just one layer in its narrow form.
  virtual Graph probe(size_t layer) const = 0;
  /// The bytes of an ONNX file.
  virtual std::string file(const Widened& widened) const = 0;
  /// One that takes more work and is usually better; none if the scheme has no such thing.
  virtual std::optional<std::string> refined_file(const Widened& /*widened*/) const { return std::nullopt; }
  /// With the layers that it cannot quantise too. `reasons` says why each layer is widened, and is empty if it is not.
  virtual std::vector<QuantizedLayer> describe(const std::vector<std::string>& reasons) const = 0;
};

}  // namespace ferrule::quantizer
