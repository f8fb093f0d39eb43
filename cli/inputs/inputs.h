#pragma once

#include "inputs/sample.h"

namespace ferrule::cli {

/// What becomes of an input that has no file. A time means little unless its sizes, bar the batch, are given.
enum class Missing { Refuse, MakeUp, MakeUpForTiming };

/// A tensor, an image or a sound's first chunk, as `port` takes it. A failure names the file.
Tensor read_input(const std::string& path, const Port& port, const ImageOptions& image, const StreamOptions& stream);
/// The inputs of each run on the command line. Each chunk of a stream is a run.
std::vector<Inputs> read_inputs(const Model& model, const Options& options, Missing missing);

}  // namespace ferrule::cli
