#include <optional>

#include "commands/commands.h"
#include "ferrule/devices.h"
#include "inputs/inputs.h"
#include "terminal/describe.h"
#include "terminal/json.h"
#include "terminal/progress.h"

namespace ferrule::cli {
namespace {

void declare(CLI::App& command, Options& options) {
  options.load.backends.insert(options.load.backends.begin(), "opencl");
  add_model_flags(command, options);
  add_input_flags(command, options);
  add_json_flag(command, options.json);
}

void tune(const Options& options) {
  std::optional<Progress> progress;
  size_t kernels = 0;
  const auto report = [&](size_t done, size_t total) {
    if (done == 1) progress.emplace("tuning", total);
    if (progress) progress->advance();
    ++kernels;
  };
  LoadOptions load = options.load;
  for (const std::string& name : load.backends) {
    if (is_plugin(own_backend_name(name))) load.backend_options[name].tune = report;
  }

  const Stopwatch stopwatch;
  const Model model = Model::load(options.model, load);
  Session session(model, options.session);
  for (const Inputs& inputs : read_inputs(model, options, Missing::MakeUpForTiming))
    session.run(inputs, options.signature);
  progress.reset();
  if (kernels == 0) fail("no step is on a back end that can be tuned; `ferrule inspect` says why");
  if (options.json) return print_json(Json::object({{"kernels", kernels}, {"seconds", stopwatch.seconds()}}));
  fmt::print("Compiled and tuned {} kernel{} in {:.1f} s.\n", kernels, kernels == 1 ? "" : "s", stopwatch.seconds());
}

}  // namespace

void add_tune_command(CLI::App& app) {
  define(add_command(
             app, "tune", "Compile and tune a model's kernels into the cache; --backends starts with opencl here",
             {"ferrule tune model.onnx", "ferrule tune model.onnx --shape 1x3x480x640 --then --shape 1x3x720x1280"}),
         declare, tune);
}

}  // namespace ferrule::cli
