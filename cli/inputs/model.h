#pragma once

#include "options.h"

namespace ferrule::cli {

/// Loads a model, and protects its files from the command's outputs.
Model load_model(const std::string& path, const LoadOptions& options);
/// The same, with those of its optional inputs that the command line gives.
Model load_model(const Options& options);

/// With the sample rate from the model's metadata, unless `given` has one.
StreamOptions stream_options_for(const Model& model, StreamOptions given);

}  // namespace ferrule::cli
