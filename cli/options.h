#pragma once

#include <string>
#include <vector>

#include "ferrule/model.h"
#include "ferrule/session.h"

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
};

struct Options {
  std::string model;
  std::string signature;
  LoadOptions load;
  SessionOptions session;
  /// Each `--then` starts another run.
  std::vector<RunArguments> runs{1};
  ImageOptions image;

  std::string output_dir;
  std::string labels;
  size_t top = 5;
  bool dequantize = false;

  double seconds = 1;
  bool json = false;
};

}  // namespace ferrule::cli
