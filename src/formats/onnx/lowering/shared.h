#pragma once

#include "ferrule/ops/matmul.h"
#include "formats/onnx/lowering.h"
#include "ops/pooling.h"

// The parts of one family's lowerings that another builds on, as a quantised operator does on its float form.
namespace ferrule::onnx {

/// From the attributes auto_pad, pads, strides and dilations.
Window read_window(Lowering& node, size_t spatial_rank);
/// A Conv with the node's attributes. `more` are the IR's inputs after the weights. All are in ONNX's layout.
Term convolution(Lowering& node, Term x, Term weights, Values more);
/// An AveragePool with the node's attributes, and a global pool. Both are channels-last.
Term average_pool(Lowering& node, Term x);
Term global_pool(ReduceKind kind, Term x);

/// NumPy's matmul, which takes vectors too. `more` are the IR's inputs after `b`.
Term matrix_product(Term a, Term b, Values more = {}, MatMul op = {});
/// A Gemm with the node's attributes alpha, transA and transB. `c` may be null.
Term gemm(Lowering& node, Term a, Term b, Term c);

/// Applies the attribute `activation`, if the node has it, with these parameters.
Term fused_activation(Lowering& node, Term x, float alpha, float beta);
Term softmax_as_of(int64_t opset, Term x, int64_t axis);

inline Term reversed(Term x, int64_t axis) { return x.slice(axis, -1, INT64_MIN, -1); }

}  // namespace ferrule::onnx
