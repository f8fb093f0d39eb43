#include "language/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace ferrule::language {

Sampler::Sampler(const GenerationOptions& options)
    : options_(options), random_(options.seed ? *options.seed : std::random_device()()) {
  require(options.temperature >= 0 && std::isfinite(options.temperature), "the temperature must be 0 or more, not ",
          options.temperature);
  require(options.top_k >= 0, "top_k must be 0 or more, not ", options.top_k);
  require(options.top_p >= 0 && options.top_p <= 1, "top_p must be from 0 to 1, not ", options.top_p);
  require(options.min_p >= 0 && options.min_p <= 1, "min_p must be from 0 to 1, not ", options.min_p);
}

void Sampler::filter(std::span<const float> logits, float largest) {
  const auto is_likelier = [](const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.token < b.token;
  };
  // A heap of the best so far, with the worst of them on top. Few later tokens beat that one.
  const size_t most = options_.top_k == 0 ? logits.size() : options_.top_k;
  candidates_.clear();
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (candidates_.size() == most) {
      if (logits[token] <= candidates_.front().logit) continue;
      std::ranges::pop_heap(candidates_, is_likelier);
      candidates_.pop_back();
    }
    candidates_.push_back({logits[token], token});
    std::ranges::push_heap(candidates_, is_likelier);
  }
  std::ranges::sort(candidates_, is_likelier);

  double total = 0;
  for (Candidate& each : candidates_) total += each.weight = std::exp(static_cast<double>(each.logit) - largest);
  size_t kept = 1;
  for (double sum = 1; kept < candidates_.size() && (options_.top_p == 1 || sum < options_.top_p * total); ++kept) {
    if (candidates_[kept].weight < options_.min_p) break;
    sum += candidates_[kept].weight;
  }
  candidates_.resize(kept);
}

Token Sampler::operator()(std::span<const float> logits) {
  Token best = 0;
  float largest = -INFINITY;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= largest) [[likely]]
      continue;
    best = token;
    largest = logits[token];
    if (std::isnan(largest)) break;
  }
  require(std::isfinite(largest), "the model's largest logit is ", largest,
          "; if its keys or values are beyond float16, ask for a float32 cache");
  if (options_.temperature == 0) return best;

  filter(logits, largest);
  double total = 0;
  for (Candidate& each : candidates_) {
    total += each.weight = std::exp((static_cast<double>(each.logit) - largest) / options_.temperature);
  }
  // The standard's distributions differ between libraries, and its engine does not.
  double left = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  for (const Candidate& each : candidates_) {
    if ((left -= each.weight) < 0) return each.token;
  }
  return best;
}

}  // namespace ferrule::language
