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

void add_model_flags(CLI::App& command, Options& options) {
  const auto tie = [&options](const std::string& pair) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) throw UsageError("expected OUT=IN, not " + pair);
    options.load.states.push_back({pair.substr(0, equals), pair.substr(equals + 1)});
  };
  const auto limit = [&options](const std::string& pair) { set_limit(options.load.limits, pair); };
  const auto fix_shape = [&options](const std::string& pair) {
    const size_t equals = pair.rfind('=');
    std::vector<int64_t> sizes;
    for (const Axis& axis : parse_sizes(pair.substr(equals + 1), "--fix-shape")) sizes.push_back(axis.size);
    options.load.shapes[equals == std::string::npos ? "" : pair.substr(0, equals)] = sizes;
  };
  const auto add_shape = [&options](const std::string& shape) { options.runs.back().shapes.push_back(shape); };

  command.add_option("model", options.model, "An ONNX, TFLite or Arm NN file")->type_name("FILE")->required();
  as_list(command.add_option("--backends", options.load.backends, "In order of preference (default: cpu,reference)"));
  add_plugin_flags(command, options.load);
  const auto set_threads = [&options](int count) { options.load.threads = options.session.threads = count; };
  command.add_option_function<int>("--threads", set_threads, "The most threads to use (default: one for each core)")
      ->check(between(0, 4096));
  add_precision_flag(command, options.load);
  add_action(command, "--map", "", "Map the model's files, which then must not change while it runs",
             [&options](const std::string&) { options.load.map_files = true; });
  add_action(command, "--no-map", "", "Keep all of the model's files in memory, even the weights that have been packed",
             [&options](const std::string&) { options.load.map_files = false; });
  command.add_option("--signature", options.signature, "The entry point (default: the main one)")->type_name("NAME");
  add_action(command, "--state", "OUT=IN", "Feed this output of each run to this input of the next", tie);
  add_action(command, "--shape", "[NAME=]SIZES", "The shape of an input with free sizes, such as 1x3x480x640",
             add_shape);
  add_action(command, "--fix-shape", "[NAME=]SIZES", "Load the model for only that shape of an input", fix_shape);
  add_action(command, "--limit", "NAME=VALUE", "Raise or lower a limit on the model, such as nodes=5000000", limit);
}

void add_input_flags(CLI::App& command, Options& options) {
  const auto add_file = [&options](const std::string& file) { options.runs.back().files.push_back(file); };
  const auto start_run = [&options](const std::string&) { options.runs.emplace_back(); };

  add_action(command, "-i,--input", "[NAME=]FILE", "A file of numbers, text, a picture or a sound; or a number",
             add_file);
  add_action(command, "--then", "", "Start the inputs of another run in the same session", start_run);
  add_image_flags(command, options.image);
  add_stream_flags(command, options.stream);
}

void add_stream_flags(CLI::App& command, StreamOptions& options) {
  add_rate_flag(command, options);
  command.add_option("--chunk", options.chunk, "Feed a sound or a tensor this many new samples at a time")
      ->check(between(1, 1e9));
  command.add_option("--context", options.context, "Put this many earlier samples before each chunk")
      ->check(between(0, 1e9));
  const auto set_frames = [&options](const std::string& text) {
    const std::vector<Axis> sizes = parse_sizes(text, "--frames");
    if (sizes.size() != 2 || sizes[0].size == 0 || sizes[1].size == 0)
      throw UsageError("expected a size such as 640x360, not " + text);
    options.frame_width = sizes[0].size;
    options.frame_height = sizes[1].size;
  };
  add_action(command, "--frames", "WIDTHxHEIGHT",
             "Take the input `-`, or else the first file, as raw RGB video of this size", set_frames);
}

void add_precision_flag(CLI::App& command, LoadOptions& options) {
  add_action(command, "--precision", "exact|fast", "Fast lets a back end multiply in 16 bits (default: exact)",
             [&options](const std::string& name) {
               if (name != "exact" && name != "fast") throw UsageError("expected exact or fast, not " + name);
               options.precision = name == "fast" ? Precision::Fast : Precision::Exact;
             });
}

void add_plugin_folder_flag(CLI::App& command, LoadOptions& options) {
  const auto add_folder = [&options](const std::string& folder) { options.plugin_folders.push_back(folder); };
  add_action(command, "--plugins", "DIR", "Look for back ends in this folder too", add_folder);
}

void add_plugin_flags(CLI::App& command, LoadOptions& options) {
  const auto set = [&options](const std::string& setting) {
    const size_t dot = setting.find('.');
    const size_t equals = setting.find('=');
    if (equals == std::string::npos || dot > equals) throw UsageError("expected BACKEND.NAME=VALUE, not " + setting);
    BackendOptions& own = options.backend_options[setting.substr(0, dot)];
    own.settings[setting.substr(dot + 1, equals - dot - 1)] = setting.substr(equals + 1);
  };
  add_plugin_folder_flag(command, options);
  add_action(command, "--backend-option", "BACKEND.NAME=VALUE", "A plug-in's own setting, such as opencl.device=1",
             set);
}

void add_image_flags(CLI::App& command, ImageOptions& options) {
  as_list(command.add_option("--mean", options.mean, "Subtract from pixels: one number, or one for each channel"));
  as_list(command.add_option("--std", options.deviation, "Then divide by this"));
  command.add_flag("--bgr", options.bgr, "Give the model blue, green, red");
  command.add_flag("--letterbox", options.letterbox, "Keep a photo's proportions, and pad it");
  command.add_option("--padding", options.padding, "The grey of the padding (default: 114)")->check(between(0, 255));
  command.add_option("--crop", options.crop, "Keep a photo's proportions, and take this share of its centre")
      ->check(between(0.01, 1));
}

void add_rate_flag(CLI::App& command, StreamOptions& options) {
  command.add_option("--rate", options.rate, "The samples a second that the model takes (default: its metadata's)")
      ->check(between(1, kHighestRate));
}

void add_json_flag(CLI::App& command, bool& json) { command.add_flag("--json", json, "Print JSON"); }

void add_timing_flags(CLI::App& command, TimingOptions& options) {
  add_model_flags(command, options);
  add_input_flags(command, options);
  command.add_option("--seconds", options.seconds, "How long to measure (default: 1)")->check(between(0, 1e6));
  add_json_flag(command, options.json);
}

}  // namespace ferrule::cli
