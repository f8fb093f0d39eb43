#pragma once

#include "quantize/int8/ranges.h"
#include "tensor/elements.h"

namespace ferrule::quantizer {

/// The constants of a layer or an embedding in 8 bits.
struct Int8Constants {
  /// With a scale for each output channel, or for each row of a table.
  Tensor weights;
  Reals bias;
};

struct Assembly {
  /// In running order, but with nodes that no output needs.
  Graph graph;
  /// By the ids of the float graph's nodes: what each layer on integers reads, as floats.
  Values layer_inputs;
};

/// The float graph, with the placement's nodes on integers. `constants` goes by the nodes' ids.
Assembly assemble(const Graph& source, const Placement& placement, const Ranges& ranges,
                  const std::vector<Int8Constants>& constants);

}  // namespace ferrule::quantizer
