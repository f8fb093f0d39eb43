#include "quantize/measure/judge.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::quantizer {
namespace {

using Row = std::span<const float>;

/// KL(p || q), from their logits.
double divergence(Row p, Row q) {
  const float p_top = std::ranges::max(p);
  const float q_top = std::ranges::max(q);
  double p_sum = 0;
  double q_sum = 0;
  double weighted = 0;
  for (size_t k = 0; k < p.size(); ++k) {
    const float weight = std::exp(p[k] - p_top);
    p_sum += weight;
    q_sum += std::exp(q[k] - q_top);
    if (weight > 0) weighted += weight * ((p[k] - p_top) - (q[k] - q_top));
  }
  return weighted / p_sum + std::log(q_sum / p_sum);
}

/// The sums for one output.
struct Tally {
  void add(Row expected, Row got, bool is_real) {
    for (size_t k = 0; k < expected.size(); ++k) {
      if (!is_real) {
        signal += 1;
        noise += got[k] != expected[k];
      } else if (std::isfinite(expected[k])) {
        const double difference = got[k] - expected[k];
        signal += static_cast<double>(expected[k]) * expected[k];
        noise += difference * difference;
      }
    }
  }

  void add_scores(Row expected, Row got) {
    rows += 1;
    same_best += std::ranges::max_element(expected) - expected.begin() == std::ranges::max_element(got) - got.begin();
  }

  void merge(const Tally& other) {
    for (double Tally::*sum : {&Tally::signal, &Tally::noise, &Tally::rows, &Tally::same_best, &Tally::drift})
      this->*sum += other.*sum;
  }

  double signal = 0;
  double noise = 0;
  double rows = 0;
  double same_best = 0;
  double drift = 0;
};

Tally compare(const Tensor& expected, const Tensor& got, bool is_logits, int threads) {
  // The size depends on the data, and came out differently: none of it counts as right.
  if (expected.shape() != got.shape()) return compare(expected, filled(got.type(), expected.shape(), 0), false, 1);
  const bool real = is_real(expected.type());
  const bool is_scores = is_logits || (real && expected.rank() == 2 && expected.shape()[1] > 1);
  const Tensor a = converted(expected, DataType::Float32);
  const Tensor b = converted(got, DataType::Float32);
  const int64_t length = is_scores ? a.shape().back() : a.size();
  std::vector<Tally> rows(a.size() == 0 ? 0 : a.size() / length);
  parallel_for(threads, std::ssize(rows), [&](int64_t r, int /*thread*/) {
    const Row p(a.data<float>() + r * length, length);
    const Row q(b.data<float>() + r * length, length);
    rows[r].add(p, q, real);
    if (is_scores) rows[r].add_scores(p, q);
    if (is_logits) rows[r].drift = divergence(p, q);
  });
  Tally all;
  for (const Tally& row : rows) all.merge(row);
  return all;
}

double or_infinite(double error) { return std::isnan(error) ? INFINITY : error; }

}  // namespace

Judge::Judge(const Observer& observer, const Model& reference, Samples samples, const DecoderInputs* decoder)
    : observer_(observer), samples_(std::move(samples)) {
  if (decoder) logits_ = decoder->logits();
  Session session = observer.session(reference);
  for (size_t s = 0; s < samples_.size(); ++s) {
    expected_.add(outputs_for(session, s));
    observer.report("running in float", s + 1, samples_.size());
  }
}

Tensors Judge::outputs_for(Session& session, size_t sample) const {
  const Tensors outputs = samples_.run(session, sample);
  return logits_ ? Tensors{outputs[*logits_]} : outputs;
}

Agreement Judge::measure(const Model& model, std::string_view stage) const {
  const std::vector<Port>& ports = observer_.source.signature.outputs;
  std::vector<Tally> tallies(logits_ ? 1 : ports.size());
  Session session = observer_.session(model);
  for (size_t s = 0; s < samples_.size(); ++s) {
    const Tensors expected = expected_[s];
    const Tensors got = outputs_for(session, s);
    for (size_t k = 0; k < got.size(); ++k)
      tallies[k].merge(compare(expected[k], got[k], logits_.has_value(), observer_.threads));
    observer_.report(stage, s + 1, samples_.size());
  }

  Agreement agreement;
  for (size_t k = 0; k < tallies.size(); ++k) {
    const Tally& tally = tallies[k];
    const Port& port = ports[logits_.value_or(k)];
    const double share = tally.noise == 0 ? 0 : or_infinite(tally.noise / tally.signal);
    OutputAgreement& output = agreement.outputs.emplace_back(OutputAgreement{port.name});
    output.error = is_real(port.type) ? std::sqrt(share) : share;
    if (tally.rows > 0) output.same_best = tally.same_best / tally.rows;
    agreement.error = std::max(agreement.error, logits_ ? or_infinite(tally.drift / tally.rows) : output.error);
  }
  return agreement;
}

}  // namespace ferrule::quantizer
