#pragma once

#include "base/function_ref.h"
#include "formats/tflite/lowering.h"

// What the lowerings of recurrent operators share.
namespace ferrule::tflite {

/// What a cell runs over in one direction. The sequences are [steps, batch, depth].
struct Sequence {
  Term x;
  /// A second input with weights of its own; null in all but stacked bidirectional layers.
  Term auxiliary;
  bool reverse = false;
};

/// Adds a cell, and returns its hidden states [steps, batch, hidden].
using RunCell = FunctionRef<Term(const Sequence&)>;

struct BothWays {
  bool time_major;
  bool merge_outputs;
  size_t auxiliary_input;
  /// Without weights of its own, the auxiliary input is what the backward cell runs over.
  bool has_auxiliary_weights;
};

// Each runs a cell over input 0, and sets the operator's outputs.
void run_one_step(Lowering& op, RunCell run);
void run_forward(Lowering& op, bool time_major, RunCell run);
void run_both_ways(Lowering& op, const BothWays& layout, RunCell run);

/// The weights at an input, which may be quantised.
Term cell_weights(const Lowering& op, size_t index);
/// The optional bias at an input, as floats. One of integers counts units of `scale` times the scales of `weights`.
Term real_bias(const Lowering& op, size_t index, float scale, Term weights);
/// `x` times `weights` [units, depth], plus `bias`, which may be null.
Term cell_product(Term x, Term weights, Value* bias, bool asymmetric, const ElementType& result = DataType::Float32);
/// A fused activation as an operator.
Unary cell_activation(Activation activation);

}  // namespace ferrule::tflite
