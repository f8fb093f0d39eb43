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

void add_idle_flag(Flags& flags, const IdleFlag& flag) {
  const auto warn = [&flag](const std::string&) {
    fmt::print(stderr, "Warning: {} has no effect: {}\n", split(flag.names, ',').back(), flag.reason);
  };
  flags.add(
      {std::string(flag.names), flag.takes_value ? "VALUE" : "", fmt::format("No effect: {}", flag.reason), warn});
}

void add_running_flags(Flags& flags, ExecuteNetworkOptions& options) {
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

  flags.text("-m,--model-path", "FILE", options.model, "An Arm NN, TFLite or ONNX file").required = true;
  flags.list("-c,--compute", options.load.backends, "Back ends, in order of preference (default: CpuAcc,CpuRef)");
  flags.list("-b,--dynamic-backends-path", options.load.plugin_folders, "Look for ferrule's plug-ins here too");
  flags.number("--number-of-threads", options.load.threads, 0, 4096,
               "The most threads to use (default: one for each core)");
  flags.number("-I,--iterations", options.iterations, 1, 1e9, "How many times to run (default: 1)");
  flags.number("-r,--threshold-time", options.threshold, 0, 1e9, "Fail if a run takes more milliseconds than this");
  for (const char* name : {"--fp16-turbo-mode", "--bf16-turbo-mode", "--enable-fast-math"}) {
    flags.add({name, "", "Multiply in a 16-bit float type, where that is faster", go_fast});
  }
  flags.add({"-T,--tflite-executor", "NAME", "Whose order and file format the outputs have (default: parser)",
             choose_executor});
  flags.add({"-D,--armnn-tflite-delegate", "", "The same as -T delegate",
             [=](const std::string&) { choose_executor("delegate"); }});
  flags.add({"-x,--subgraph-number", "N", "Must be 0", choose_subgraph});
}

}  // namespace

void add_execute_network_flags(Flags& flags, ExecuteNetworkOptions& options) {
  const auto add_shapes = [&options](const std::string& shapes) {
    for (const std::string_view shape : tokens_of(shapes, ":;")) options.input_shapes.emplace_back(shape);
  };
  add_running_flags(flags, options);

  flags.list("-d,--input-tensor-data", options.input_files,
             "A text or .npy file for each input; further sets take turns (default: zeros)");
  flags.list("-i,--input-name", options.input_names, "The inputs, in the order of their files");
  flags.add({"-s,--input-tensor-shape", "SHAPES", "For inputs with free sizes, such as 1,224,224,3:1,10", add_shapes});
  flags.toggle("-q,--quantize-input", options.quantizes_inputs,
               "Text holds real numbers, not a quantised input's integers");

  flags.list("-w,--write-outputs-to-file", options.output_files,
             "A text or .npy file for each output; further sets take turns");
  flags.list("-o,--output-name", options.output_names, "The outputs, in the order of their files");
  flags.toggle("-l,--dequantize-output", options.dequantizes_outputs, "Give quantised outputs as real numbers");
  flags.toggle("-N,--do-not-print-output", options.hides_outputs, "Print no outputs");
  add_json_flag(flags, options.json);

  flags.list("-C,--compare-output", options.expected_files, "Compare the first run's outputs with files that -w wrote");
  flags.list("-B,--compare-output-with-backend", options.other_backends, "Compare them with those of these back ends");
  flags.toggle("-p,--print-intermediate-layers", options.prints_layers, "Print every layer's outputs in the first run");
  flags.toggle("-F,--print-intermediate-layers-to-file", options.saves_layers,
               "Save them in the folder for temporary files");
  flags.toggle("-v,--visualize-optimized-model", options.saves_graph, "Write a .dot file beside the model");
  flags.toggle("-e,--event-based-profiling", options.profiles, "Print each step's time as JSON, in ferrule's own form");
  flags.toggle("--output-network-details", options.profiles, "The same");
  flags.toggle("--output-network-details-only", options.lists_steps, "Print the steps without their times");

  for (const IdleFlag& flag : kIdleFlags) add_idle_flag(flags, flag);
}

}  // namespace ferrule::cli
