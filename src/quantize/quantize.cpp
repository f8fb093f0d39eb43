#include "ferrule/quantize.h"

#include <algorithm>
#include <filesystem>

#include "base/system/output_file.h"
#include "base/system/paths.h"
#include "derive/save.h"
#include "ferrule/ops/quantization.h"
#include "quantize/blocks/block_scheme.h"
#include "quantize/budget.h"
#include "quantize/int8/int8_scheme.h"
#include "quantize/measure/race.h"
#include "runtime/model/model_impl.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

using namespace quantizer;

void check(const Model& model, const NextSample& samples, const std::string& path, const QuantizeOptions& options) {
  require(bool(samples), "there are no samples");
  require(options.weight_bits == 0 || options.weight_bits == 4 || options.weight_bits == 8,
          "weights can have 4 or 8 bits, not ", options.weight_bits);
  require(options.max_error > 0, "the error budget must be positive, not ", options.max_error);
  require(options.held_out > 0 && options.held_out < 1, "the held-out share must be between 0 and 1, not ",
          options.held_out);
  require_new_file(model, path);
  std::error_code error;
  require(std::filesystem::is_directory(std::filesystem::absolute(path_of(path), error).parent_path(), error),
          "cannot write ", path, ": its folder does not exist");
}

void require_float(const SourceGraph& source) {
  const auto is_narrow = [](const Value* value) { return value && is_quantized(value->type); };
  for (const Node* node : source.graph.nodes()) {
    const bool converts = node->as<Quantize>() || node->as<Dequantize>() || node->as<DynamicQuantize>();
    require(!converts && std::ranges::none_of(node->inputs, is_narrow), "the model is already quantised, as at ",
            describe(*node), "; start from its float form");
  }
  for (const Port& port : source.signature.outputs) {
    require(port.type != DataType::String && port.type != DataType::Sequence, "output '", port.name, "' is ", port.type,
            ", whose error cannot be measured");
  }
}

/// Of its files, or else of its weights.
size_t size_of(const Model& model) {
  size_t bytes = 0;
  for (const std::string& path : model.paths()) {
    std::error_code error;
    const auto size = static_cast<size_t>(std::filesystem::file_size(path_of(path), error));
    bytes += error ? 0 : size;
  }
  return bytes > 0 ? bytes : model.weight_bytes();
}

void require_gain(const QuantizeReport& report, const QuantizeOptions& options) {
  using enum QuantizeFailure::Cause;
  const auto refuse = [&](QuantizeFailure::Cause cause, const auto&... reason) {
    throw QuantizeFailure(text(reason..., ", so nothing was written"), cause, report);
  };
  const auto is_narrow = [](const QuantizedLayer& layer) { return layer.bits > 0; };
  if (report.error > options.max_error || std::ranges::none_of(report.layers, is_narrow))
    refuse(OverBudget, "no quantised model keeps to the error budget of ", options.max_error);
  if (report.seconds > report.float_seconds && !options.allow_slower) {
    refuse(Slower, "the quantised model is slower on this machine, by ",
           static_cast<int>(100 * report.seconds / report.float_seconds) - 99, "%");
  }
}

Candidate make_candidate(const Model& model, const NextSample& samples, const QuantizeOptions& options,
                         const SessionOptions& session) {
  const SourceGraph source(model);
  require_float(source);
  const std::optional<DecoderInputs> found = DecoderInputs::find(source.signature);
  const DecoderInputs* decoder = found ? &*found : nullptr;
  const Dataset data = read_samples(samples, source.signature.inputs, decoder, options.held_out);

  const Observer observer(source, options, session);
  const std::unique_ptr<Scheme> scheme = options.weight_bits > 0
                                             ? make_block_scheme(observer, model, data.calibration, options.weight_bits)
                                             : make_int8_scheme(observer, data.calibration);
  Candidate result = fit_budget(observer, *scheme, model, data, decoder, options.max_error);

  Tensors timed = data.held_out[0];
  if (decoder) timed = decoder->for_tokens(timed[decoder->tokens()].slice(timed[decoder->tokens()].rank() - 1, 0, 1));
  const std::array<double, 2> seconds = race(observer, model, result.model, timed);
  QuantizeReport& report = result.report;
  report.calibration_samples = data.calibration.size();
  report.held_out_samples = data.held_out.size();
  report.float_bytes = size_of(model);
  report.bytes = result.file.size();
  report.float_seconds = seconds[0];
  report.seconds = seconds[1];
  report.is_drift = found.has_value();
  return result;
}

}  // namespace

std::vector<Port> sample_ports(const Model& model) {
  const std::optional<DecoderInputs> decoder = DecoderInputs::find({"", model.inputs(), model.outputs()});
  return decoder ? std::vector{model.inputs()[decoder->tokens()]} : model.inputs();
}

QuantizeReport quantize(const Model& model, const NextSample& samples, const std::string& path,
                        const QuantizeOptions& options, const SessionOptions& session) {
  public_call("", [&] { check(model, samples, path, options); });
  const Candidate result = public_call("", [&] { return make_candidate(model, samples, options, session); });
  require_gain(result.report, options);
  public_call("", [&] { write_atomically(path, {result.file}, Survives::PowerCut); });
  return result.report;
}

}  // namespace ferrule
