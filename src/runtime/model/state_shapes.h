#pragma once

#include "runtime/model/entry_point.h"

// A file does not say how large a tied input is at the start, if it has free axes. A KV cache must start empty along
// its tokens, or the model attends to one that was never given, and its batch must be that of the run.
namespace ferrule {

/// For each tie, the shape that it starts with. `inputs` has a shape for each declared input, but for the tied ones
/// that are to be worked out.
std::vector<Shape> starting_shapes(const EntryPoint& entry, const std::vector<std::optional<Shape>>& inputs);
/// The same ahead of any run, with size 1 for the caller's free axes.
std::vector<Shape> starting_shapes_for_unit_sizes(const EntryPoint& entry);

}  // namespace ferrule
