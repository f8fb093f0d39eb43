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
void eliminate_common_subexpressions(Graph& graph);

// half_floats.cpp

/// Makes every operator on 16-bit floats compute in float32. Inputs, outputs and weights stay as they are stored.
void widen_half_floats(Graph& graph);

// sizes.cpp

/// Computes each size once, and from the earliest tensor that has it.
void share_sizes(Graph& graph);
/// Measures the input of a Transpose or a conversion instead of its result.
Value* measure_earlier(Graph& graph, Node& node);

// activations.cpp

/// Turns a minimum, a maximum or a PReLU with a scalar into a Unary, and a square into a product.
Value* simplify_binary(Graph& graph, Node& node);
/// GELU, SiLU and hard-swish: the input times a function of itself.
Value* recognize_gated_activation(Graph& graph, Node& node);
Value* recognize_hard_sigmoid(Graph& graph, Node& node);
Value* recognize_prelu(Graph& graph, Node& node);

// norms.cpp

/// Layer, instance and RMS norms.
Value* recognize_norm(Graph& graph, Node& node);
Value* recognize_softmax(Graph& graph, Node& node);
/// Makes a constant scale or bias an input of the norm before it.
Value* fold_into_norm(Graph& graph, Node& node);

// attention.cpp

/// A product, scales and masks, a softmax and a second product.
Value* recognize_attention(Graph& graph, Node& node);

// grouped_heads.cpp

/// Lets attention read keys and values before their heads are repeated.
Value* share_repeated_heads(Graph& graph, Node& node);

// rotary.cpp

Value* recognize_rotary(Graph& graph, Node& node);

// quantized_types.cpp

/// Turns a Quantize or a Dequantize with constant parameters into a Cast to or from a quantised type.
Value* move_quantization_into_type(Graph& graph, Node& node);
/// Lets a view, a Gather or a maximum pool work on a quantised tensor, before it loses its type.
Value* sink_dequantization(Graph& graph, Node& node);

// quantized_operators.cpp

/// Joins a quantising Cast with the float operator before it, if the inputs of that are dequantised.
Value* quantize_operator(Graph& graph, Node& node);
/// Where a product of quantised operands has to give floats, sums integers and scales the sums.
Value* multiply_as_integers(Graph& graph, Node& node);
/// Spells the scaling of an integer product's sums as a Dequantize, as for TFLite's hybrid operators.
Value* recognize_scaled_sums(Graph& graph, Node& node);

// reshapes.cpp

/// Joins or cancels reshapes in a row, and spells a Reshape without its computed shape where the symbols allow.
Value* simplify_reshape(Graph& graph, Node& node);

// slices.cpp

/// Turns a Gather of evenly spaced constant indices into a Slice.
Value* gather_as_slice(Graph& graph, Node& node);
/// Turns a ScatterNd that overwrites a constant range of one axis into a Concat.
Value* scatter_as_concat(Graph& graph, Node& node);
/// Turns a Tile that repeats only axes of size 1 into an Expand, which is a view.
Value* tile_as_expand(Graph& graph, Node& node);
/// Takes a Slice of a Concat from the part that holds it.
Value* slice_one_part(Graph& graph, Node& node);

// transposes.cpp

Value* join_transposes(Graph& graph, Node& node);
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
/// Drops the reshapes that flatten the rows of a matrix product and restore them.
Value* multiply_rows_in_place(Graph& graph, Node& node);
/// Turns a product of one-hot rows and a constant, which is how JAX spells an embedding, into a Gather.
Value* one_hot_product_as_gather(Graph& graph, Node& node);

// windows.cpp

/// Folds a Pad into the window of the convolution or pool that reads it.
Value* fold_padding(Graph& graph, Node& node);
/// Turns a pool whose one window covers its input into a Reduce.
Value* global_pool_as_reduce(Graph& graph, Node& node);

}  // namespace ferrule::passes
