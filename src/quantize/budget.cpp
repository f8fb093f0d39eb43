#include "quantize/budget.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "quantize/measure/judge.h"

namespace ferrule::quantizer {
namespace {

/// Each layer's own error is measured on so many samples. A decoder's have hundreds of tokens each.
constexpr size_t kProbeSamples = 12;
constexpr size_t kProbeWindows = 1;
/// A result that uses this share of the budget is near enough.
constexpr double kNearEnough = 0.9;
constexpr int kMostRetreats = 4;

class Search {
 public:
  Search(const Observer& observer, const Scheme& scheme, const Model& reference, const Samples& held_out,
         const DecoderInputs* decoder)
      : observer_(observer),
        scheme_(scheme),
        judge_(observer, reference, held_out, decoder),
        prices_(scheme.prices()) {}

  /// With the first `count` layers of the ranking widened.
  Candidate plain(size_t count) const { return measured(scheme_.file(widened(count)), count); }

  /// The better of `plain` and the scheme's refinement of it.
  Candidate refined(Candidate plain, size_t count) const {
    std::optional<std::string> file = scheme_.refined_file(widened(count));
    if (!file) return plain;
    Candidate other = measured(std::move(*file), count);
    return other.report.error < plain.report.error ? std::move(other) : std::move(plain);
  }

  void rank_layers(const Judge& judge) {
    std::vector<std::pair<double, size_t>> ranked;
    for (size_t k = 0; k < prices_.size(); ++k) {
      const Graph graph = scheme_.probe(k);
      // Past 1, one error is as bad as another, and an infinite one could not be summed.
      own_errors_.push_back(std::min(judge.measure(observer_.compile(graph, graph.outputs())).error, 1.0));
      ranked.emplace_back(-judge.power_of(own_errors_[k]) / prices_[k], k);
      observer_.report("ranking layers", k + 1, prices_.size());
    }
    std::ranges::sort(ranked);
    for (const auto& [merit, layer] : ranked) ranking_.push_back(layer);
  }

  /// How many layers to widen for an error of `wanted`, if `count` gave `error` and the layers' own errors add up.
  size_t predict(size_t count, double error, double wanted) const {
    std::vector<double> left(ranking_.size() + 1);
    for (size_t k = ranking_.size(); k-- > 0;) left[k] = left[k + 1] + judge_.power_of(own_errors_[ranking_[k]]);
    const double allowed = left[count] * judge_.power_of(wanted) / judge_.power_of(std::min(error, 1.0));
    return std::ranges::find_if(left, [&](double power) { return power <= allowed; }) - left.begin();
  }

  size_t layer_count() const { return prices_.size(); }

 private:
  Widened widened(size_t count) const {
    Widened flags(prices_.size());
    for (size_t k = 0; k < count; ++k) flags[ranking_[k]] = true;
    return flags;
  }

  Candidate measured(std::string file, size_t count) const {
    LoadOptions options = observer_.source.options;
    options.origin.clear();
    const Model model = Model::from_bytes(std::as_bytes(std::span(file)), options);
    Agreement agreement = judge_.measure(model, "checking");
    std::vector<std::string> reasons(prices_.size());
    for (size_t k = 0; k < count; ++k) {
      const double error = own_errors_[ranking_[k]];
      reasons[ranking_[k]] = text("for the budget: alone, it gives an error of ", std::round(error * 1e4) / 1e4);
    }
    return {std::move(file),
            model,
            {.error = agreement.error, .outputs = std::move(agreement.outputs), .layers = scheme_.describe(reasons)}};
  }

  const Observer& observer_;
  const Scheme& scheme_;
  const Judge judge_;
  const std::vector<double> prices_;
  std::vector<double> own_errors_;
  std::vector<size_t> ranking_;
};

}  // namespace

Candidate fit_budget(const Observer& observer, const Scheme& scheme, const Model& reference, const Dataset& data,
                     const DecoderInputs* decoder, double budget) {
  Search search(observer, scheme, reference, data.held_out, decoder);
  Candidate best = search.refined(search.plain(0), 0);
  if (best.report.error <= budget) return best;
  search.rank_layers({observer, reference, data.calibration.first(decoder ? kProbeWindows : kProbeSamples), decoder});

  const double aim = budget * (1 + kNearEnough) / 2;
  size_t too_few = 0;
  size_t count = 0;
  while (best.report.error > budget && count < search.layer_count()) {
    too_few = count;
    count = std::clamp(search.predict(count, best.report.error, aim), count + 1, search.layer_count());
    best = search.plain(count);
  }
  // Errors add up only roughly, so that may have gone too far.
  for (int k = 0; k < kMostRetreats && count > too_few + 1 && best.report.error < budget * kNearEnough; ++k) {
    const size_t fewer = std::midpoint(too_few, count);
    Candidate other = search.plain(fewer);
    (other.report.error <= budget ? count : too_few) = fewer;
    if (count == fewer) best = std::move(other);
  }
  return search.refined(std::move(best), count);
}

}  // namespace ferrule::quantizer
