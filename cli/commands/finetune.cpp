#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "commands/commands.h"
#include "ferrule/save.h"
#include "ferrule/training.h"
#include "files/dataset.h"
#include "files/files.h"
#include "inputs/inputs.h"
#include "inputs/model.h"
#include "inputs/ports.h"
#include "terminal/describe.h"
#include "terminal/json.h"
#include "terminal/progress.h"

namespace ferrule::cli {
namespace {

namespace fs = std::filesystem;

struct FinetuneOptions : Options {
  std::string data;
  std::string output;
  FineTuningOptions tuning;
  size_t seed = 0;
};

void declare(CLI::App& command, FinetuneOptions& options) {
  FineTuningOptions& tuning = options.tuning;
  add_model_flags(command, options);
  command.add_option("--data", options.data, "Has a folder of images for each class")->type_name("FOLDER")->required();
  command.add_option("-o,--output", options.output, "The new ONNX model; its labels go beside it")
      ->type_name("FILE")
      ->required();
  command.add_option("--layers", tuning.layers, "How many layers before the new head to train too (default: 0)")
      ->check(between(0, 1e6));
  command.add_option("--epochs", tuning.epochs, "Passes over the images (default: 20)")->check(between(1, 1e6));
  command.add_option("--batch-size", tuning.batch_size, "Images in each step (default: 16)")->check(between(1, 1e6));
  command.add_option("--learning-rate", tuning.learning_rate, "The head's; the layers take a tenth (default: 0.001)")
      ->check(between(0, 1e3));
  command.add_option("--held-out", tuning.held_out, "The share of images that measure the accuracy (default: 0.2)")
      ->check(between(0, 0.99));
  command.add_option("--seed", options.seed, "Picks the held-out images, and the order of the rest")
      ->check(between(0, UINT32_MAX));
  add_image_flags(command, options.image);
  add_rate_flag(command, options.stream);
  add_json_flag(command, options.json);
}

/// Finds out now, and not after the training, what would keep the result from being written.
void check_output(const FinetuneOptions& options) {
  const fs::path output = options.output;
  if (output.extension() != ".onnx") throw UsageError("--output must name an .onnx file, not " + options.output);
  if (!options.signature.empty()) throw UsageError("only the main entry point can be fine-tuned");
  std::error_code error;
  if (fs::equivalent(output, options.model, error)) throw UsageError("--output must not be the model that is tuned");
  make_folder_for(options.output);
}

FineTuned tune(const Model& model, const Dataset& dataset, const FinetuneOptions& options) {
  const std::vector<Port> ports = with_shapes(model.inputs(), options.runs[0].shapes);
  Examples examples{dataset.classes};
  for (const Example& example : dataset.examples) examples.labels.push_back(example.label);
  Shape first;
  examples.input = [&](size_t index) {
    const std::string& path = dataset.examples[index].path;
    Tensor input = read_input(path, ports[0], options.image, stream_options_for(model, options.stream));
    if (first.empty()) first = input.shape();
    if (input.shape() != first) {
      fail("{} gives {}, and others give {}; --shape sets one size for all", path, describe(input.shape()),
           describe(first));
    }
    return input;
  };

  StageProgress progress;
  FineTuningOptions tuning = options.tuning;
  tuning.seed = options.seed;
  tuning.progress = std::ref(progress);
  return finetune(model, examples, tuning, options.session);
}

/// ONNX gives an input no scale, so what was normalised and then quantised has to be normalised to the integers.
void print_changed_normalization(const Port& input, const ImageOptions& image) {
  const Quantization* steps = input.type.quantization();
  if (!steps || (image.mean.empty() && image.deviation.empty())) return;
  const auto at = [](const std::vector<float>& list, size_t c, float fallback) {
    return list.empty() ? fallback : list[c % list.size()];
  };
  std::vector<float> means;
  std::vector<float> deviations;
  for (size_t c = 0; c < std::max(image.mean.size(), image.deviation.size()); ++c) {
    deviations.push_back(at(image.deviation, c, 1) * steps->scales[0]);
    means.push_back(at(image.mean, c, 0) - deviations[c] * static_cast<float>(steps->zero_points[0]));
  }
  fmt::print("its input is plain {}, so run it with --mean={:.4g} --std={:.4g}\n", name_of(input.type.data_type()),
             fmt::join(means, ","), fmt::join(deviations, ","));
}

void run(const FinetuneOptions& options) {
  check_output(options);
  const Model model = load_model(options);
  const Dataset dataset = read_dataset(options.data);
  const std::string labels = fs::path(options.output).replace_extension(".labels.txt").string();
  for (const std::string& path : {options.output, labels}) require_not_an_input(path);
  const FineTuned result = tune(model, dataset, options);

  save_onnx(result.model, options.output);
  write_file(labels, {result.model.metadata().at("labels")});

  const size_t trained = dataset.examples.size() - result.held_out;
  const double accuracy = static_cast<double>(result.correct) / static_cast<double>(result.held_out);
  if (options.json) {
    return print_json(Json::object({{"classes", dataset.classes},
                                    {"trained", trained},
                                    {"loss", result.loss},
                                    {"held_out", result.held_out},
                                    {"correct", result.correct},
                                    {"accuracy", accuracy}}));
  }
  fmt::print("trained on {} images of {} classes, to a loss of {:.3g}\n", trained, dataset.classes.size(), result.loss);
  if (result.held_out > 0) {
    fmt::print("accuracy {:.1f}%: {} of {} held-out images\n", 100 * accuracy, result.correct, result.held_out);
  }
  fmt::print("wrote {} and {}\n", options.output, labels);
  print_changed_normalization(model.inputs()[0], options.image);
}

}  // namespace

void add_finetune_command(CLI::App& app) {
  define(add_command(
             app, "finetune", "Teach an image classifier new classes, and save it as ONNX",
             {"ferrule finetune mobilenet.tflite --data photos --output mine.onnx",
              "ferrule finetune resnet.onnx --data photos --output mine.onnx --layers 4 --mean 127.5 --std 127.5"}),
         declare, run);
}

}  // namespace ferrule::cli
