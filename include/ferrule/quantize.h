#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrule/session.h"

// Post-training quantisation of a float model, from unlabelled samples. docs/quantizer.md has the methods.
namespace ferrule {

/// What a sample has a tensor for: the model's inputs, or only its tokens if it is a decoder.
FERRULE_API std::vector<Port> sample_ports(const Model& model);

/// Gives one more sample, and none at the end. Its memory may be reused by the next call.
using NextSample = std::function<std::optional<std::vector<Tensor>>()>;

struct QuantizeOptions {
  /// 4 or 8 quantises only the weights of matrix products, in blocks, which suits language models. 0 quantises weights
  /// and activations to 8 bits.
  int weight_bits = 0;
  /// The error budget, which QuantizeReport::error must keep to.
  double max_error = 0.1;
  /// The share of the samples that is kept out of calibration, to measure the error on.
  double held_out = 0.2;
  /// Accepts a result that is slower on this machine, since it is meant for another.
  bool allow_slower = false;
  /// If set, it hears how far each stage has come.
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
};

/// How near one output is to the float model's, over the held-out samples.
struct OutputAgreement {
  std::string name;
  /// The norm of the difference over the norm of the float output. For integers, the share that differ.
  double error = 0;
  /// For an output of scores, [batch, classes] or a decoder's logits: how often the best class is the same.
  std::optional<double> same_best;
};

struct QuantizedLayer {
  /// The model's name for the node.
  std::string name;
  /// Of each weight: 4 or 8, or 0 if the layer stayed float.
  int bits = 0;
  /// Why it has more bits than was asked for; empty if it has not.
  std::string reason;
};

struct QuantizeReport {
  size_t calibration_samples = 0;
  size_t held_out_samples = 0;
  size_t float_bytes = 0;
  size_t bytes = 0;
  /// Of a run on a held-out sample; for a decoder, on one token.
  double float_seconds = 0;
  double seconds = 0;
  /// The worst output's. For a decoder it is the drift: the mean KL divergence of the next token, in nats.
  double error = 0;
  bool is_drift = false;
  std::vector<OutputAgreement> outputs;
  /// In running order.
  std::vector<QuantizedLayer> layers;
};

/// The result is over the budget or slower, so no file was written.
class FERRULE_API QuantizeFailure : public Error {
 public:
  enum class Cause : uint8_t { OverBudget, Slower };

  QuantizeFailure(const std::string& message, Cause cause, QuantizeReport report)
      : Error(message), cause_(cause), report_(std::make_shared<QuantizeReport>(std::move(report))) {}
  Cause cause() const { return cause_; }
  const QuantizeReport& report() const { return *report_; }

 private:
  Cause cause_;
  std::shared_ptr<const QuantizeReport> report_;
};

/// Writes the model's main entry point, quantised, as an ONNX file with the same inputs and outputs. The file appears
/// whole or not at all, and never replaces one that the model came from.
FERRULE_API QuantizeReport quantize(const Model& model, const NextSample& samples, const std::string& path,
                                    const QuantizeOptions& options = {}, const SessionOptions& session = {});

}  // namespace ferrule
