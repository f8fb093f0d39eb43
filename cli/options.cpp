#include "options.h"

#include <charconv>

#include "inputs/ports.h"

namespace ferrule::cli {
namespace {

void set_limit(Limits& limits, const std::string& pair) {
  const size_t equals = pair.find('=');
  const char* const end = pair.data() + pair.size();
  uint64_t value = 0;
  const auto [next, error] = std::from_chars(equals == std::string::npos ? end : &pair[equals + 1], end, value);
  if (error != std::errc{} || next != end) throw UsageError("expected NAME=NUMBER, not " + pair);
  try {
    limits.set(pair.substr(0, equals), value);
  } catch (const Error& unknown) {
    throw UsageError(unknown.what());
  }
}

}  // namespace

void add_model_flags(Flags& flags, Options& options) {
  const auto tie = [&options](const std::string& pair) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) throw UsageError("expected OUT=IN, not " + pair);
    options.load.states.push_back({pair.substr(0, equals), pair.substr(equals + 1)});
  };
  const auto set_precision = [&options](const std::string& name) {
    if (name != "exact" && name != "fast") throw UsageError("expected exact or fast, not " + name);
    options.load.precision = name == "fast" ? Precision::Fast : Precision::Exact;
  };
  const auto limit = [&options](const std::string& pair) { set_limit(options.load.limits, pair); };
  const auto fix_shape = [&options](const std::string& pair) {
    const size_t equals = pair.rfind('=');
    std::vector<int64_t> sizes;
    for (const Axis& axis : parse_sizes(pair.substr(equals + 1), "--fix-shape")) sizes.push_back(axis.size);
    options.load.shapes[equals == std::string::npos ? "" : pair.substr(0, equals)] = sizes;
  };
  const auto add_shape = [&options](const std::string& shape) { options.runs.back().shapes.push_back(shape); };

  flags.text("model", "FILE", options.model, "An ONNX, TFLite or Arm NN file").required = true;
  flags.list("--backends", options.load.backends, "In order of preference (default: cpu,reference)");
  add_plugin_flags(flags, options.load);
  Flag& threads = flags.number("--threads", options.session.threads, 0, 4096,
                               "The most threads to use (default: one for each core)");
  threads.take = [&options, take = threads.take](const std::string& count) {
    take(count);
    options.load.threads = options.session.threads;
  };
  flags.add({"--precision", "exact|fast", "Fast lets a back end multiply in 16 bits (default: exact)", set_precision});
  flags.add({"--map", "", "Map the model's files, which then must not change while it runs",
             [&options](const std::string&) { options.load.map_files = true; }});
  flags.add({"--no-map", "", "Keep all of the model's files in memory, even the weights that have been packed",
             [&options](const std::string&) { options.load.map_files = false; }});
  flags.text("--signature", "NAME", options.signature, "The entry point (default: the main one)");
  flags.add({"--state", "OUT=IN", "Feed this output of each run to this input of the next", tie});
  flags.add({"--shape", "[NAME=]SIZES", "The shape of an input with free sizes, such as 1x3x480x640", add_shape});
  flags.add({"--fix-shape", "[NAME=]SIZES", "Load the model for only that shape of an input", fix_shape});
  flags.add({"--limit", "NAME=VALUE", "Raise or lower a limit on the model, such as nodes=5000000", limit});
}

void add_input_flags(Flags& flags, Options& options) {
  const auto add_file = [&options](const std::string& file) { options.runs.back().files.push_back(file); };
  const auto start_run = [&options](const std::string&) { options.runs.emplace_back(); };

  flags.add({"-i,--input", "[NAME=]FILE", "A .npy, text, PNG, JPEG, BMP or WAV file, or a number", add_file});
  flags.add({"--then", "", "Start the inputs of another run in the same session", start_run});
  add_image_flags(flags, options.image);
  add_rate_flag(flags, options.stream);
  flags.number("--chunk", options.stream.chunk, 1, 1e9, "Feed a sound or a tensor this many new samples at a time");
  flags.number("--context", options.stream.context, 0, 1e9, "Put this many earlier samples before each chunk");
}

void add_plugin_folder_flag(Flags& flags, LoadOptions& options) {
  const auto add_folder = [&options](const std::string& folder) { options.plugin_folders.push_back(folder); };
  flags.add({"--plugins", "DIR", "Look for back ends in this folder too", add_folder});
}

void add_plugin_flags(Flags& flags, LoadOptions& options) {
  const auto set = [&options](const std::string& setting) {
    const size_t dot = setting.find('.');
    const size_t equals = setting.find('=');
    if (equals == std::string::npos || dot > equals) throw UsageError("expected BACKEND.NAME=VALUE, not " + setting);
    BackendOptions& own = options.backend_options[setting.substr(0, dot)];
    own.settings[setting.substr(dot + 1, equals - dot - 1)] = setting.substr(equals + 1);
  };
  add_plugin_folder_flag(flags, options);
  flags.add({"--backend-option", "BACKEND.NAME=VALUE", "A plug-in's own setting, such as opencl.device=1", set});
}

void add_image_flags(Flags& flags, ImageOptions& options) {
  flags.list("--mean", options.mean, "Subtract from pixels: one number, or one for each channel");
  flags.list("--std", options.deviation, "Then divide by this");
  flags.toggle("--bgr", options.bgr, "Give the model blue, green, red");
  flags.toggle("--letterbox", options.letterbox, "Keep a photo's proportions, and pad it");
  flags.number("--padding", options.padding, 0, 255, "The grey of the padding (default: 114)");
  flags.number("--crop", options.crop, 0.01, 1, "Keep a photo's proportions, and take this share of its centre");
}

void add_rate_flag(Flags& flags, StreamOptions& options) {
  flags.number("--rate", options.rate, 1, kHighestRate,
               "The samples a second that the model takes (default: its metadata's)");
}

void add_json_flag(Flags& flags, bool& json) { flags.toggle("--json", json, "Print JSON"); }

void add_timing_flags(Flags& flags, TimingOptions& options) {
  add_model_flags(flags, options);
  add_input_flags(flags, options);
  flags.number("--seconds", options.seconds, 0, 1e6, "How long to measure (default: 1)");
  add_json_flag(flags, options.json);
}

}  // namespace ferrule::cli
