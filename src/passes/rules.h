#pragma once

#include "passes/rewrite.h"

// Every rewrite, by the file that holds it. Those that take a node are `Rule`s; passes.cpp gives their order.
namespace ferrule::passes {

// constants.cpp

/// Replaces a node that depends on constants alone by its results, unless they are far larger than its inputs or slow
/// to compute. Narrow constants that are widened to float32 stay narrow, for readers that can take them so.
Value* fold_constants(Graph& graph, Node& node);
/// Widens those that are left.
Value* fold_widened_constants(Graph& graph, Node& node);
/// Lets products and Gather read 16-bit and quantised constants as they are stored.
Value* read_narrow_weights(Graph& graph, Node& node);

// no_ops.cpp

/// Skips a node whose result is one of its inputs.
Value* skip_no_op(Graph& graph, Node& node);
/// Joins two casts where the first loses nothing, two reinterpretations, or two clamps.
Value* join_conversions(Graph& graph, Node& node);

// twins.cpp

/// Merges nodes that do the same work on the same inputs.
void merge_twins(Graph& graph);

// reshapes.cpp

/// Joins or cancels reshapes in a row, and spells a Reshape without its computed shape where the symbols allow.
Value* simplify_reshape(Graph& graph, Node& node);

// transposes.cpp

Value* join_transposes(Graph& graph, Node& node);
/// Measures the input of a Transpose instead of its result.
Value* measure_before_transpose(Graph& graph, Node& node);
/// Moves a Transpose past an elementwise node whose other operands are constants.
Value* sink_transpose_past_elementwise(Graph& graph, Node& node);
/// Moves a Transpose past a reshape that joins only axes which were neighbours before it.
Value* sink_transpose_past_reshape(Graph& graph, Node& node);
/// Joins two Transposes that have reshapes between them.
Value* join_transposes_across_reshape(Graph& graph, Node& node);
/// Turns a Transpose that moves only axes of size 1 into a reshape.
Value* transpose_as_reshape(Graph& graph, Node& node);

// layouts.cpp

/// Gives each region of operators that work in any layout the one that transposes the fewest bytes. Returns whether
/// any region changed; the Transposes at its edges are then still to be joined.
bool choose_layouts(Graph& graph);

// products.cpp

/// Folds a constant scale or shift of each output channel, such as a batch norm or a bias, into the product before it.
Value* fold_into_product(Graph& graph, Node& node);
/// Moves work on each element or channel ahead of a reshape, next to the product that it may fuse with.
Value* hoist_to_product(Graph& graph, Node& node);

// windows.cpp

/// Folds a Pad into the window of the convolution or pool that reads it.
Value* fold_padding(Graph& graph, Node& node);
/// Turns a pool whose one window covers its input into a Reduce.
Value* global_pool_as_reduce(Graph& graph, Node& node);

}  // namespace ferrule::passes
