#include "execute_network/flags.h"

#include "files/text.h"
#include "options.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

struct IdleFlag {
  std::string_view names;
  bool takes_value;
  std::string_view reason;
};

constexpr std::string_view kFromModel = "the model's file says what it is";
constexpr std::string_view kAlways = "ferrule always does this";
constexpr std::string_view kOneAtATime = "runs follow one another, and --number-of-threads shares out each";
constexpr std::string_view kCached = "GPU kernels are cached by themselves";
constexpr std::string_view kTune = "use ferrule tune, whose results are found by themselves";
constexpr std::string_view kTrace = "use ferrule profile --trace";

constexpr IdleFlag kIdleFlags[] = {
    {"-f,--model-format", true, kFromModel},
    {"-y,--input-type", true, kFromModel},
    {"-z,--output-type", true, kFromModel},
    {"--infer-output-shape", false, kAlways},
    {"--allow-expanded-dims", false, kAlways},
    {"--import-inputs-if-aligned", false, kAlways},
    {"-R,--reuse-buffers", false, "ferrule manages the buffers"},
    {"--parse-unsupported", false, "a model that cannot run is refused, with a list of the nodes"},
    {"-A,--compare-with-tflite", false, "ferrule does not contain TFLite: use -B CpuRef, or -C with its outputs"},
    {"--serialize-to-armnn", false, "ferrule reads .armnn files, but does not write them"},
    {"-P,--thread-pool-size", true, kOneAtATime},
    {"-n,--concurrent", false, kOneAtATime},
    {"--simultaneous-iterations", true, kOneAtATime},
    {"--save-cached-network", false, kCached},
    {"--cached-network-filepath", true, kCached},
    {"--tuning-level", true, kTune},
    {"--tuning-path", true, kTune},
    {"--MLGOTuningFilePath", true, kTune},
    {"-a,--enable-external-profiling", false, kTrace},
    {"-g,--file-only-external-profiling", false, kTrace},
    {"-j,--outgoing-capture-file", true, kTrace},
    {"-k,--incoming-capture-file", true, kTrace},
    {"-u,--counter-capture-period", true, kTrace},
    {"--file-format", true, kTrace},
    {"--timeline-profiling", false, kTrace},
};

void add_idle_flag(CLI::App& command, const IdleFlag& flag) {
  const auto warn = [&flag](const std::string&) {
    fmt::print(stderr, "Warning: {} has no effect: {}\n", split(flag.names, ',').back(), flag.reason);
  };
  add_action(command, std::string(flag.names), flag.takes_value ? "VALUE" : "",
             fmt::format("No effect: {}", flag.reason), warn);
}

void add_running_flags(CLI::App& command, ExecuteNetworkOptions& options) {
  const auto go_fast = [&options](const std::string&) { options.load.precision = Precision::Fast; };
  const auto choose_executor = [&options](const std::string& name) {
    options.uses_parser = name == "parser";
    if (name == "tflite") fmt::print(stderr, "Warning: ferrule does not contain TFLite, and runs the model itself\n");
    if (!options.uses_parser && name != "tflite" && name != "delegate" && name != "opaquedelegate") {
      throw UsageError("expected parser, delegate, opaquedelegate or tflite, not " + name);
    }
  };
  const auto choose_subgraph = [](const std::string& number) {
    if (number != "0") throw UsageError("only subgraph 0 runs here; for another, use ferrule run --signature");
  };

  command.add_option("-m,--model-path", options.model, "An Arm NN, TFLite or ONNX file")->type_name("FILE")->required();
  as_list(command.add_option("-c,--compute", options.load.backends,
                             "Back ends, in order of preference (default: CpuAcc,CpuRef)"));
  as_list(command.add_option("-b,--dynamic-backends-path", options.load.plugin_folders,
                             "Look for ferrule's plug-ins here too"));
  command
      .add_option("--number-of-threads", options.load.threads, "The most threads to use (default: one for each core)")
      ->check(between(0, 4096));
  command.add_option("-I,--iterations", options.iterations, "How many times to run (default: 1)")
      ->check(between(1, 1e9));
  command.add_option("-r,--threshold-time", options.threshold, "Fail if a run takes more milliseconds than this")
      ->check(between(0, 1e9));
  for (const char* name : {"--fp16-turbo-mode", "--bf16-turbo-mode", "--enable-fast-math"}) {
    add_action(command, name, "", "Multiply in a 16-bit float type, where that is faster", go_fast);
  }
  add_action(command, "-T,--tflite-executor", "NAME", "Whose order and file format the outputs have (default: parser)",
             choose_executor);
  add_action(command, "-D,--armnn-tflite-delegate", "", "The same as -T delegate",
             [=](const std::string&) { choose_executor("delegate"); });
  add_action(command, "-x,--subgraph-number", "N", "Must be 0", choose_subgraph);
}

}  // namespace

void add_execute_network_flags(CLI::App& command, ExecuteNetworkOptions& options) {
  const auto add_shapes = [&options](const std::string& shapes) {
    for (const std::string_view shape : tokens_of(shapes, ":;")) options.input_shapes.emplace_back(shape);
  };
  add_running_flags(command, options);

  as_list(command.add_option("-d,--input-tensor-data", options.input_files,
                             "A text or .npy file for each input; further sets take turns (default: zeros)"));
  as_list(command.add_option("-i,--input-name", options.input_names, "The inputs, in the order of their files"));
  add_action(command, "-s,--input-tensor-shape", "SHAPES", "For inputs with free sizes, such as 1,224,224,3:1,10",
             add_shapes);
  command.add_flag("-q,--quantize-input", options.quantizes_inputs,
                   "Text holds real numbers, not a quantised input's integers");

  as_list(command.add_option("-w,--write-outputs-to-file", options.output_files,
                             "A text or .npy file for each output; further sets take turns"));
  as_list(command.add_option("-o,--output-name", options.output_names, "The outputs, in the order of their files"));
  command.add_flag("-l,--dequantize-output", options.dequantizes_outputs, "Give quantised outputs as real numbers");
  command.add_flag("-N,--do-not-print-output", options.hides_outputs, "Print no outputs");
  add_json_flag(command, options.json);

  as_list(command.add_option("-C,--compare-output", options.expected_files,
                             "Compare the first run's outputs with files that -w wrote"));
  as_list(command.add_option("-B,--compare-output-with-backend", options.other_backends,
                             "Compare them with those of these back ends"));
  command.add_flag("-p,--print-intermediate-layers", options.prints_layers,
                   "Print every layer's outputs in the first run");
  command.add_flag("-F,--print-intermediate-layers-to-file", options.saves_layers,
                   "Save them in the folder for temporary files");
  command.add_flag("-v,--visualize-optimized-model", options.saves_graph, "Write a .dot file beside the model");
  command.add_flag("-e,--event-based-profiling", options.profiles,
                   "Print each step's time as JSON, in ferrule's own form");
  command.add_flag("--output-network-details", options.profiles, "The same");
  command.add_flag("--output-network-details-only", options.lists_steps, "Print the steps without their times");

  for (const IdleFlag& flag : kIdleFlags) add_idle_flag(command, flag);
}

}  // namespace ferrule::cli
