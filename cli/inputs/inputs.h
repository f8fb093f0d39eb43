#pragma once

#include <vector>

#include "ferrule/model.h"
#include "ferrule/tensor.h"
#include "options.h"

namespace ferrule::cli {

/// One run's tensors, in the model's order.
using Inputs = std::vector<Tensor>;

/// What becomes of an input that has no file.
enum class Missing { Refuse, MakeUp };

/// A tensor or an image, as `port` takes it. A failure names the file.
Tensor read_input(const std::string& path, const Port& port, const ImageOptions& options);
/// The inputs of each run on the command line.
std::vector<Inputs> read_inputs(const Model& model, const Options& options, Missing missing);

/// The ports, with the sizes that `--shape` arguments give them.
std::vector<Port> with_shapes(std::vector<Port> ports, const std::vector<std::string>& arguments);
/// None if a size is free.
std::optional<Shape> fixed_shape(const Port& port);

}  // namespace ferrule::cli
