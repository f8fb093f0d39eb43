#include "quantize/data/samples.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/fail.h"
#include "runtime/compile/ports.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::quantizer {
namespace {

constexpr size_t kFewestSamples = 8;
/// Published quantisers advise 100 to 300. More than that changes the result very little.
constexpr size_t kMostSamples = 200;
/// For a decoder. Together they give each of a few thousand terms several rows to learn from.
constexpr size_t kMostWindows = 80;
constexpr int64_t kWindowTokens = 256;

template <class Work>
auto for_sample(size_t number, Work work) {
  try {
    return work();
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    fail("sample ", number, ": ", error.what());
  }
}

/// A tensor may lack its batch axis, as a row of a larger array does, and may have NumPy's usual float64.
Tensor checked(Tensor tensor, const Port& port) {
  require(bool(tensor), "input '", port.name, "' is missing");
  require(port.type != DataType::String, "input '", port.name, "' takes strings, which cannot calibrate a model");
  if (Shape shape = tensor.shape(); shape.size() + 1 == port.shape.value().size()) {
    shape.insert(0, 1);
    tensor = tensor.reshape(shape);
  }
  check_shape(port, tensor.shape());
  if (tensor.type() == DataType::Float64 && is_real(port.type)) tensor = converted(tensor, port.type);
  check_tensor(tensor, port.type, "input", port.name);
  for (const double number : is_real(tensor.type()) ? reals(tensor) : Reals()) {
    require(std::isfinite(number), "input '", port.name, "' holds ", std::isnan(number) ? "NaN" : "an infinity");
  }
  return tensor;
}

/// Keeps a uniform choice of all that it is offered, without knowing their count: reservoir sampling.
class Reservoir {
 public:
  explicit Reservoir(size_t capacity) : capacity_(capacity) {}

  void offer(const Tensors& sample, size_t number) {
    const size_t place = random_() % ++offered_;
    if (place >= capacity_) return;
    // While there is room, the one that it displaces moves to the end, which shuffles them too.
    if (kept.size() < capacity_) kept.entries.push_back(place < kept.size() ? kept.entries[place] : Samples::Entry());
    kept.entries[place] = {kept.store->add(sample), number};
  }

  Samples kept{std::make_shared<TensorStore>()};

 private:
  size_t capacity_;
  size_t offered_ = 0;
  std::mt19937_64 random_;  // NOLINT(bugprone-random-generator-seed): the same data gives the same file.
};

void offer_windows(Reservoir& reservoir, const DecoderInputs& decoder, const Tensors& sample, size_t number) {
  require(sample.size() == 1 && sample[0], "a decoder takes one tensor, of tokens");
  const Tensor& tokens = sample[0];
  require(!is_real(tokens.type()) && tokens.type() != DataType::String && tokens.rank() >= 1 && tokens.size() > 0,
          "a decoder takes a list of token numbers, not ", tokens.type(), tokens.shape());
  const int64_t length = tokens.shape().back();
  const Tensor texts = tokens.reshape({tokens.size() / length, length});
  for (int64_t row = 0; row < texts.shape()[0]; ++row) {
    for (int64_t start = 0; start < length; start += kWindowTokens) {
      const Tensor window = texts.slice(0, row, 1).slice(1, start, std::min(kWindowTokens, length - start));
      reservoir.offer(decoder.for_tokens(window), number);
    }
  }
}

}  // namespace

Samples Samples::first(size_t count) const {
  return {store, {entries.begin(), entries.begin() + static_cast<ptrdiff_t>(std::min(count, size()))}};
}

Tensors Samples::run(Session& session, size_t index) const {
  return for_sample(entries[index].number, [&] { return session.run((*this)[index]); });
}

Dataset read_samples(const NextSample& next, const std::vector<Port>& inputs, const DecoderInputs* decoder,
                     double held_out) {
  Reservoir reservoir(decoder ? kMostWindows : kMostSamples);
  for (size_t number = 1; std::optional<Tensors> sample = next(); ++number) {
    for_sample(number, [&, &tensors = *sample] {
      if (decoder) return offer_windows(reservoir, *decoder, tensors, number);
      check_count(inputs, tensors.size(), "input");
      for (size_t k = 0; k < inputs.size(); ++k) tensors[k] = checked(tensors[k], inputs[k]);
      reservoir.offer(tensors, number);
    });
  }
  Samples& all = reservoir.kept;
  require(all.size() >= kFewestSamples, "too few samples: there are ", all.size(), ", and quantising needs at least ",
          kFewestSamples, decoder ? text(", each a text or ", kWindowTokens, " tokens of one") : "",
          "; a hundred are better");
  const size_t share = std::clamp<size_t>(std::lround(held_out * static_cast<double>(all.size())), 2, all.size() - 2);
  const Samples checking = all.first(share);
  all.entries.erase(all.entries.begin(), all.entries.begin() + static_cast<ptrdiff_t>(share));
  return {all, checking};
}

}  // namespace ferrule::quantizer
