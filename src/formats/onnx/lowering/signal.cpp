#include "ferrule/ops/signal.h"

#include <cmath>

#include "base/budget.h"
#include "formats/onnx/operators.h"
#include "ops/compositions.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

Term lower_dft(Lowering& node) {
  const Term x = node.input(0);
  int64_t axis = node.opset < 20 ? node.integer("axis", 1) : -2;
  if (node.opset >= 20 && node.has_input(2)) axis = node.constant_integer(2, "the axis");
  const Dft op{x.axis(axis), node.flag("inverse"), node.flag("onesided")};
  if (node.has_input(1)) return x.then(op, {node.input(1)});
  return x.then(op, {op.inverse && op.one_sided ? (x.size(axis) - 1.0) * 2.0 : x.size(axis)});
}

Term lower_stft(Lowering& node) {
  // Exporters leave out the last axis of a real signal.
  const Term signal = node.input(0).with_trailing_axes(3);
  const Term window = node.optional_input(2);
  require(window || node.has_input(3), "a window or a frame length is needed");
  const Term length = node.has_input(3) ? node.input(3).cast(DataType::Int64).reshape({1}) : window.size(0);
  Term framed = frames(signal, 1, length, node.constant_integer(1, "the frame step"));
  if (window) framed = (framed.move_axis(3, 2) * window).move_axis(2, 3);
  return framed.then(Dft{.axis = 2, .one_sided = node.flag("onesided", true)}, {length});
}

Term lower_window(Lowering& node, const std::array<double, 3>& coefficients) {
  const Term window = cosine_window(node.input(0), node.flag("periodic", true), coefficients);
  return window.cast(node.data_type("output_datatype", DataType::Float32));
}

Term lower_hamming_window(Lowering& node) {
  if (node.opset < 29) return lower_window(node, {25.0 / 46, 21.0 / 46, 0});
  return lower_window(node, {node.real("alpha", 0.54F), node.real("beta", 0.46F), 0});
}

Term lower_mel_weight_matrix(Lowering& node) {
  const auto number = [&](size_t index, std::string_view what) {
    const Reals values = reals(node.constant_input(index, what));
    require(values.size() == 1, what, " must be one number");
    return values[0];
  };
  const auto mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const int64_t bands = node.constant_integer(0, "the number of bands");
  const int64_t length = node.constant_integer(1, "the transform's length");
  const double rate = number(2, "the sample rate");
  const double lowest = mel(number(3, "the lower edge"));
  const double highest = mel(number(4, "the upper edge"));
  const Shape shape{length / 2 + 1, bands};
  spend_folding(static_cast<double>(byte_size(DataType::Float64, element_count(shape))));
  Reals weights(element_count(shape));

  // The corners of the triangles lie on whole bins.
  const auto corner = [&](int64_t index) {
    const double pitch = lowest + (highest - lowest) * static_cast<double>(index) / static_cast<double>(bands + 2);
    const double bin = std::floor((static_cast<double>(length) + 1) * 700 * (std::pow(10, pitch / 2595) - 1) / rate);
    require(bin >= 0 && bin < static_cast<double>(shape[0]), "the edges lie outside the spectrum");
    return bin;
  };
  for (int64_t band = 0; band < bands; ++band) {
    const auto [left, peak, right] = std::array{corner(band), corner(band + 1), corner(band + 2)};
    for (auto bin = static_cast<int64_t>(left); bin <= static_cast<int64_t>(right); ++bin) {
      const double offset = static_cast<double>(bin) - peak;
      weights[bin * bands + band] = offset == 0 ? 1 : 1 - offset / ((offset < 0 ? left : right) - peak);
    }
  }
  return node.constant(tensor_of_reals(node.data_type("output_datatype", DataType::Float32), shape, weights));
}

constexpr Operator kOperators[] = {
    {"BlackmanWindow",
     [](Lowering& node) {
       return lower_window(node, {0.42, 0.5, 0.08});
     }},
    {"DFT", lower_dft},
    {"HammingWindow", lower_hamming_window},
    {"HannWindow",
     [](Lowering& node) {
       return lower_window(node, {0.5, 0.5, 0});
     }},
    {"MelWeightMatrix", lower_mel_weight_matrix},
    {"STFT", lower_stft},
};

}  // namespace

std::span<const Operator> signal_operators() { return kOperators; }

}  // namespace ferrule::onnx
