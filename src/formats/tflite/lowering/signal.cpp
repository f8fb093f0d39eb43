#include "ferrule/ops/signal.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "base/budget.h"
#include "formats/tflite/file/flex_map.h"
#include "formats/tflite/lowering.h"
#include "ops/compositions.h"
#include "tensor/elements.h"
#include "tensor/types.h"

// Spectra. A complex tensor has a last axis of 2.
namespace ferrule::tflite {
namespace {

/// Along the last axis of a real signal.
Term spectrum(Term x, Value* length) {
  return x.unsqueeze({-1}).then(Dft{.axis = x.axis(-1), .one_sided = true}, {length});
}

Term power(Term complex) { return (complex * complex).reduce(ReduceKind::Sum, {-1}).squeeze({-1}); }

Term complex_input(const Lowering& op) {
  require(op.input_record(0).is_complex, "the input must be complex");
  return {op.graph, op.any_input(0)};
}

void lower_rfft_2d(Lowering& op) {
  const int64_t rows = op.term(0).axis(-2);
  Value* height = element(op.graph, op.sizes_input(1), 0);
  const Term by_row = spectrum(op.term(0), element(op.graph, op.sizes_input(1), 1));
  // This is how the converter writes a transform along one axis.
  const bool is_one_row = known_integer(height) == 1 && by_row.dim(rows) == 1;
  op.set_output(is_one_row ? by_row : by_row.then(Dft{.axis = rows}, {height}));
}

/// From [samples, channels] to [channels, frames, bins].
void lower_audio_spectrogram(Lowering& op) {
  const FlexMap options(op.record.custom_options);
  const int64_t width = options.integer("window_size");
  require(width >= 2 && width <= INT32_MAX, "window_size is ", width);
  const Term x = op.term(0).transpose({1, 0});
  const Term hann = cosine_window(x.ints({width}), true, {0.5, 0.5, 0}).cast(x.type());
  const Term windowed = frames(x, 1, x.ints({width}), options.integer("stride")) * hann;
  const Term powers = power(spectrum(windowed, x.ints({static_cast<int64_t>(std::bit_ceil<uint64_t>(width))})));
  op.set_output(options.integer("magnitude_squared", 0) ? powers : powers.unary(UnaryKind::Sqrt));
}

/// [bins, bands]: triangles that are evenly spaced, and straight, on the mel scale.
Tensor mel_filters(int64_t bins, int64_t bands, double sample_rate, double lowest, double highest) {
  require(bins >= 2 && lowest >= 0 && lowest < highest && 2 * highest <= sample_rate, "the band from ", lowest, " to ",
          highest, " Hz does not fit ", bins, " bins at a sample rate of ", sample_rate);
  const auto mel = [](double hertz) { return std::log1p(hertz / 700); };
  const double bin_width = sample_rate / 2 / static_cast<double>(bins - 1);
  const double spacing = (mel(highest) - mel(lowest)) / static_cast<double>(bands + 1);
  spend_folding(static_cast<double>(byte_size(DataType::Float64, element_count({bins, bands}))));
  Reals weights(bins * bands);
  // The bin nearest to the lower limit is left out, and with it any constant offset of the signal.
  for (int64_t bin = std::llround(lowest / bin_width) + 1; bin < bins; ++bin) {
    const double position = (mel(static_cast<double>(bin) * bin_width) - mel(lowest)) / spacing;
    for (int64_t band = 0; band < bands; ++band) {
      weights[bin * bands + band] = std::max(1 - std::fabs(position - static_cast<double>(band + 1)), 0.0);
    }
  }
  return tensor_of_reals(DataType::Float32, {bins, bands}, weights);
}

/// Cepstral coefficients of a power spectrum: the cosine transform of the logarithms of its mel bands.
void lower_mfcc(Lowering& op) {
  constexpr float kQuietest = 1e-12F;
  const FlexMap options(op.record.custom_options);
  const int64_t bands = options.integer("filterbank_channel_count");
  const int64_t count = options.integer("dct_coefficient_count");
  require(count > 0 && count <= bands, "cannot take ", count, " coefficients from ", bands, " bands");
  const Term x = op.term(0);
  // TFLite drops the fractions of the limits.
  const Tensor filters =
      mel_filters(x.dim(-1).number(), bands, static_cast<double>(op.constant_integer(1, "the sample rate")),
                  std::trunc(options.real("lower_frequency_limit")), std::trunc(options.real("upper_frequency_limit")));
  const Term levels = x.unary(UnaryKind::Sqrt).matmul({op.graph, op.graph.constant(filters)});

  const auto up_to = [&](int64_t size) { return x.ints({size}).cast(DataType::Float64).range(); };
  const auto size = static_cast<double>(bands);
  const Term angles = (up_to(bands) + 0.5).unsqueeze({1}) * up_to(count) * (std::numbers::pi / size);
  const Term cosines = (angles.unary(UnaryKind::Cos) * std::sqrt(2 / size)).cast(x.type());
  op.set_output(levels.binary(BinaryKind::Max, kQuietest).unary(UnaryKind::Log).matmul(cosines));
}

/// The orthonormal Walsh-Hadamard transform of each run of that many elements. It is the Kronecker product of smaller
/// ones, so each product transforms the last few bits of an element's index, and a transpose then makes those the
/// first.
void lower_hadamard_rotation(Lowering& op) {
  constexpr int64_t kLargestFactor = 32;
  const int64_t size = FlexMap(op.record.custom_options).integer("hadamard_size");
  const Term x = op.term(0);
  require(size > 0 && std::has_single_bit(static_cast<uint64_t>(size)) && x.dim(-1).number() % size == 0, "a size of ",
          size, " is no power of two that divides the rows of ", x->shape);
  require(x.type() == DataType::Float32, "it takes float32, not ", x.type());
  Term y = x;
  for (int64_t left = size; left > 1; left /= std::min(left, kLargestFactor)) {
    const int64_t factor = std::min(left, kLargestFactor);
    Reals signs(factor * factor, 1 / std::sqrt(factor));
    for (uint64_t i = 0; i < signs.size(); ++i) signs[i] *= std::popcount(i / factor & i % factor) % 2 == 0 ? 1 : -1;
    const Term matrix(op.graph, op.graph.constant(tensor_of_reals(x.type(), {factor, factor}, signs)));
    y = y.reshape(Ints{-1, size / factor, factor}).matmul(matrix).transpose({0, 2, 1});
  }
  op.set_output(y.reshape(x.sizes()));
}

constexpr OperatorRule kRules[] = {
    {"RFFT2D", lower_rfft_2d},
    {"REAL", [](Lowering& op) { op.set_output(complex_input(op).slice(-1, 0, 1).squeeze({-1})); }},
    {"IMAG", [](Lowering& op) { op.set_output(complex_input(op).slice(-1, 1, 2).squeeze({-1})); }},
    {"COMPLEX_ABS", [](Lowering& op) { op.set_output(power(complex_input(op)).unary(UnaryKind::Sqrt)); }},
    {"AudioSpectrogram", lower_audio_spectrogram},
    {"Mfcc", lower_mfcc},
    {"aeq.hadamard_rotation", lower_hadamard_rotation},
};

}  // namespace

OperatorRules signal_rules() { return kRules; }

}  // namespace ferrule::tflite
