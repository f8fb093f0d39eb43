#include "ferrule/quantize.h"

#include <filesystem>

#include "commands/commands.h"
#include "files/files.h"
#include "inputs/calibration_data.h"
#include "inputs/model.h"
#include "reports/quantization.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

struct QuantizeCommand : Options {
  std::vector<std::string> data;
  std::string output;
  std::string weights;
  QuantizeOptions quantizing;
};

void declare(CLI::App& command, QuantizeCommand& options) {
  QuantizeOptions& quantizing = options.quantizing;
  add_model_flags(command, options);
  command.add_option("--data", options.data, "Unlabelled inputs: a folder, a pattern or a file; one for each input")
      ->type_name("[NAME=]FOLDER")
      ->required();
  command.add_option("-o,--output", options.output, "The new ONNX model")->type_name("FILE")->required();
  command
      .add_option("--weights", options.weights, "Quantise only the weights of matrix products, as for a language model")
      ->check(CLI::IsMember({"int4", "int8"}).description(""))
      ->type_name("int4|int8");
  command
      .add_option("--max-error", quantizing.max_error,
                  "The most relative error of an output, or a language model's drift (default: 0.1)")
      ->check(between(1e-9, 1e9));
  command.add_option("--held-out", quantizing.held_out, "The share of samples that measure the error (default: 0.2)")
      ->check(between(0.01, 0.99));
  command.add_flag("--allow-slower", quantizing.allow_slower, "Keep a result that is slower on this machine");
  add_image_flags(command, options.image);
  add_stream_flags(command, options.stream);
  add_json_flag(command, options.json);
}

/// A language model's tokenizer, settings and chat template go with it. No file is replaced.
void copy_companions(const fs::path& from, const fs::path& to) {
  for (const fs::path& file : fs::directory_iterator(from)) {
    const bool belongs = file.extension() == ".json" || file.extension() == ".jinja";
    if (belongs && !fs::exists(to / file.filename()))
      write_file((to / file.filename()).string(), {read_file(file.string())});
  }
}

void run(const QuantizeCommand& options) {
  if (extension_of(options.output) != ".onnx")
    throw UsageError("--output must name an .onnx file, not " + options.output);
  if (!options.signature.empty()) throw UsageError("only the main entry point can be quantised");
  const bool is_folder = fs::is_directory(options.model);
  const Model model =
      load_model(is_folder ? (fs::path(options.model) / "model.onnx").string() : options.model, options.load);
  CalibrationData data(model, options, options.data);
  require_not_an_input(options.output);
  make_folder_for(options.output);

  StageProgress progress;
  QuantizeOptions quantizing = options.quantizing;
  quantizing.weight_bits = options.weights.empty() ? 0 : options.weights == "int4" ? 4 : 8;
  quantizing.progress = std::ref(progress);
  try {
    const QuantizeReport report = quantize(
        model, [&] { return data.next(); }, options.output, quantizing, options.session);
    if (is_folder && report.is_drift) copy_companions(options.model, fs::path(options.output).parent_path());
    print_quantization(report, quantizing.max_error, options.json);
    if (!options.json) fmt::print("\nwrote {}\n", options.output);
  } catch (const QuantizeFailure& failure) {
    print_quantization(failure.report(), quantizing.max_error, options.json);
    const bool is_slower = failure.cause() == QuantizeFailure::Cause::Slower;
    fail("{}; {}", failure.what(), is_slower ? "--allow-slower keeps it" : "--max-error sets the budget");
  } catch (const Error& error) {
    fail("{}", data.with_file_named(error.what()));
  }
}

}  // namespace

void add_quantize_command(CLI::App& app) {
  define(add_command(app, "quantize", "Quantise a float model, check its error and its speed, and save it as ONNX",
                     {"ferrule quantize resnet.onnx --data photos --mean 127.5 --std 127.5 --output resnet_int8.onnx",
                      "ferrule quantize bert.onnx --data sentences --max-error 0.02 --output bert_int8.onnx",
                      "ferrule quantize smollm --data tokens.npy --weights int4 --output small/model.onnx"}),
         declare, run);
}

}  // namespace ferrule::cli
