#pragma once

#include <string>
#include <vector>

#include "ferrule/model.h"
#include "ferrule/session.h"
#include "flags.h"

namespace ferrule::cli {

/// What the command line says of one run's inputs. Each entry may start with `NAME=`.
struct RunArguments {
  std::vector<std::string> files;
  std::vector<std::string> shapes;
};

struct ImageOptions {
  /// One number, or one for each channel. Empty if not given.
  std::vector<float> mean;
  std::vector<float> deviation;
  bool bgr = false;
  bool letterbox = false;
  int padding = 114;
  /// The share of the largest central crop with the input's proportions; 0 for no crop.
  double crop = 0;
};

inline constexpr double kHighestRate = 1e6;

/// Each is 0 if not given.
struct StreamOptions {
  int rate = 0;
  int chunk = 0;
  int context = 0;
  /// Of raw video.
  int64_t frame_width = 0;
  int64_t frame_height = 0;
};

/// What most commands take. A command with more derives its own.
struct Options {
  std::string model;
  std::string signature;
  LoadOptions load;
  SessionOptions session;
  /// Each `--then` starts another run.
  std::vector<RunArguments> runs{1};
  ImageOptions image;
  StreamOptions stream;
  bool json = false;
};

/// Whether steps with this StepInfo::backend run on a plug-in's device.
inline bool is_plugin(std::string_view backend) {
  return backend != "cpu" && backend != "reference" && backend != "runtime";
}

/// The model's file, and how to load and run it.
void add_model_flags(CLI::App& command, Options& options);
/// `--input` and `--then`, with the flags for images and streams.
void add_input_flags(CLI::App& command, Options& options);
void add_precision_flag(CLI::App& command, LoadOptions& options);
void add_plugin_folder_flag(CLI::App& command, LoadOptions& options);
/// `--plugins` and `--backend-option`.
void add_plugin_flags(CLI::App& command, LoadOptions& options);
void add_image_flags(CLI::App& command, ImageOptions& options);
void add_stream_flags(CLI::App& command, StreamOptions& options);
void add_rate_flag(CLI::App& command, StreamOptions& options);
void add_json_flag(CLI::App& command, bool& json);

struct TimingOptions : Options {
  double seconds = 1;
};

/// All the above, and `--seconds`.
void add_timing_flags(CLI::App& command, TimingOptions& options);

}  // namespace ferrule::cli
