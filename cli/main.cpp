// The grammar of the command line. This is the only file that sees CLI11.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <new>

#include "commands.h"

namespace ferrule::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

/// An option that may repeat, and whose place among the others matters.
template <class Take>
CLI::Option* add_in_order(CLI::App& command, const std::string& name, Take take, const std::string& help) {
  return command.add_option_function<std::string>(name, take, help)->trigger_on_parse();
}

CLI::Option* add_list(CLI::App& command, const std::string& name, auto& list, const std::string& help) {
  return command.add_option(name, list, help)->delimiter(',')->allow_extra_args(false);
}

void add_model_options(CLI::App& command, Options& options) {
  const auto tie = [&options](const std::string& pair) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) throw CLI::ValidationError("--state", "expected OUT=IN, not " + pair);
    options.load.states.push_back({pair.substr(0, equals), pair.substr(equals + 1)});
  };
  const auto add_shape = [&options](const std::string& shape) { options.runs.back().shapes.push_back(shape); };

  command.add_option("model", options.model, "An ONNX or TFLite file")->required()->type_name("FILE");
  add_list(command, "--backends", options.load.backends, "In order of preference (default: cpu,reference)")
      ->type_name("LIST");
  command.add_option("--threads", options.session.threads, "The most threads to use (default: one for each core)")
      ->check(CLI::Range(0, 4096).description(""));
  command.add_option("--signature", options.signature, "The entry point (default: the main one)")->type_name("NAME");
  add_in_order(command, "--state", tie, "Feed this output of each run to this input of the next")->type_name("OUT=IN");
  add_in_order(command, "--shape", add_shape, "The shape of an input with free sizes, such as 1x3x480x640")
      ->type_name("[NAME=]SIZES");
}

void add_input_options(CLI::App& command, Options& options) {
  const auto add_file = [&options](const std::string& file) { options.runs.back().files.push_back(file); };
  const auto start_run = [&options] { options.runs.emplace_back(); };

  add_in_order(command, "-i,--input", add_file, "A .npy tensor, or a PNG, JPEG or BMP image")->type_name("[NAME=]FILE");
  command.add_flag_callback("--then", start_run, "Start the inputs of another run in the same session")
      ->trigger_on_parse();
  add_list(command, "--mean", options.image.mean, "Subtract from pixels: one number, or one for each channel")
      ->type_name("LIST");
  add_list(command, "--std", options.image.deviation, "Then divide by this")->type_name("LIST");
  command.add_flag("--bgr", options.image.bgr, "Give the model blue, green, red");
}

void add_output_options(CLI::App& command, Options& options) {
  command.add_option("-o,--output-dir", options.output_dir, "Write output_0.npy and so on here")->type_name("DIR");
  command.add_flag("--dequantize", options.dequantize, "Give quantised outputs as float32");
  command.add_option("--labels", options.labels, "Print the best classes; one label on each line")->type_name("FILE");
  command.add_option("--top", options.top, "How many classes (default: 5)")
      ->check(CLI::Range(1, 1'000'000).description(""));
}

void add_timing_options(CLI::App& command, Options& options) {
  command.add_option("--seconds", options.seconds, "How long to measure (default: 1)")
      ->check(CLI::Range(0.0, 1e6).description(""));
}

void add_json_flag(CLI::App& command, Options& options) {
  command.add_flag("--json", options.json, "Print one JSON object");
}

int parse_and_execute(int argc, char** argv) {
  Options options;
  CLI::App app("Runs neural networks from ONNX and TFLite files.", "ferrule");
  app.set_version_flag("--version", "ferrule " FERRULE_VERSION);
  app.require_subcommand(1);

  using OptionGroup = void (*)(CLI::App&, Options&);
  const auto add_command = [&](const char* name, const char* help, void (*execute)(const Options&),
                               std::initializer_list<OptionGroup> groups) {
    CLI::App& command = *app.add_subcommand(name, help);
    add_model_options(command, options);
    for (const OptionGroup add_group : groups) add_group(command, options);
    command.callback([&options, execute] { execute(options); });
  };
  add_command("run", "Run a model on tensors or images", run, {add_input_options, add_output_options});
  add_command("bench", "Time whole runs", bench, {add_input_options, add_timing_options, add_json_flag});
  add_command("profile", "Time each step of a run", profile, {add_input_options, add_timing_options, add_json_flag});
  add_command("inspect", "Show inputs, outputs, steps and memory", inspect, {add_json_flag});

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace ferrule::cli

int main(int argc, char** argv) {
  try {
    return ferrule::cli::parse_and_execute(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("ferrule: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ferrule: %s\n", error.what());
  }
  return ferrule::cli::kFailed;
}
