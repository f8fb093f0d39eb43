#pragma once

#include "ferrule/model.h"
#include "subgraph.h"

// A subgraph is written out as a TFLite model of its own, and loaded as any other. So the delegate needs no lowerings.
namespace ferrule::delegate {

/// Why the operator cannot be written; empty if it can.
std::string why_unwritable(const litert::Context& context, const Operator& op);

/// Whether ferrule sees one more axis, of size 2.
bool is_complex(const litert::Tensor& tensor);
/// How the name of the state starts that a variable becomes.
std::string state_prefix(int variable);

/// `input_shapes` may have Axis::kFree. The model has its own copy of the constants.
Model load_subgraph(const litert::Context& context, const Subgraph& subgraph, std::span<const Shape> input_shapes,
                    const LoadOptions& options);

}  // namespace ferrule::delegate
