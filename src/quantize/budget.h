#pragma once

#include "quantize/scheme.h"

namespace ferrule::quantizer {

/// A file, the model in it, and how it does on the held-out samples.
struct Candidate {
  std::string file;
  Model model;
  /// The fields for errors and layers are filled.
  QuantizeReport report;
};

/// Widens the scheme's layers, those with the most error for their price first, until the error is within `budget`.
/// If it never is, all are widened.
Candidate fit_budget(const Observer& observer, const Scheme& scheme, const Model& reference, const Dataset& data,
                     const DecoderInputs* decoder, double budget);

}  // namespace ferrule::quantizer
