#pragma once

#include <random>

#include "ferrule/language_model.h"

namespace ferrule::language {

/// Chooses a token by its logits, as GenerationOptions says.
class Sampler {
 public:
  /// Fails if an option is out of its range.
  explicit Sampler(const GenerationOptions& options);

  Token operator()(std::span<const float> logits);

 private:
  struct Candidate {
    float logit;
    Token token;
    double weight;
  };

  /// Leaves the candidates that pass the filters, the likeliest first.
  void filter(std::span<const float> logits, float largest);

  GenerationOptions options_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace ferrule::language
