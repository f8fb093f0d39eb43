#pragma once

#include "graph/graph.h"

// Working out values ahead of a run, with the operators' plain evaluations.
namespace ferrule {

/// Fails if the tensor is past Limits::tensor_bytes, even with 1 for each size that is a symbol or 0, or if its scales
/// do not fit its shape.
void check_size(const TensorInfo& info);

/// Gives `outputs`, whose types and shapes are known, their data. Every input that is present must have data.
void evaluate(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs);

/// Does so if the inputs are known, and the result is small or a view. Also completes outputs whose `sizes` are known.
void evaluate_if_cheap(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs);

/// Whether a node gives the same results in every run, once its inputs are known.
inline bool is_foldable(const Op& op) { return kind_of(op) != OpKind::Random && kind_of(op) != OpKind::ControlFlow; }

/// The elements of `value`, worked out now if it depends on constants alone; else no tensor. Fails if the work is past
/// Limits::folded_bytes.
Tensor fold(Value* value);
/// The same for a value that a run can work out instead: work that is past a limit gives no tensor.
Tensor try_fold(Value* value);
/// As `fold`, for a value that an importer needs as a constant. Throws NeedsInputs, which names `what`, if it is none.
Tensor require_constant(Value* value, std::string_view what);

}  // namespace ferrule
