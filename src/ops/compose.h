#pragma once

#include "ferrule/ops/elementwise.h"
#include "graph/graph.h"

// Shorthand for the compositions that importers and passes build. An axis here may count from the end.
namespace ferrule {

Value* scalar(Graph& graph, const ElementType& type, double value);
/// An int64 vector.
Value* int_vector(Graph& graph, const Ints& values);

Value* unary(Graph& graph, UnaryKind kind, Value* x);
Value* binary(Graph& graph, BinaryKind kind, Value* a, Value* b);
/// With a scalar of the type of `a`.
Value* binary(Graph& graph, BinaryKind kind, Value* a, double b);

// These return `x` itself where there is nothing to do.
Value* cast(Graph& graph, Value* x, const ElementType& type);
Value* transpose(Graph& graph, Value* x, const Ints& order);
Value* squeeze(Graph& graph, Value* x, const Ints& axes);
Value* unsqueeze(Graph& graph, Value* x, const Ints& axes);
/// Adds leading axes of size 1, up to `rank`.
Value* with_rank(Graph& graph, Value* x, size_t rank);

Value* swap_last_axes(Graph& graph, Value* x);
/// `shape` may hold one -1.
Value* reshape(Graph& graph, Value* x, const Ints& shape);
Value* slice(Graph& graph, Value* x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
/// The front of `axis`, up to a `count` of one element that a run gives.
Value* slice_to(Graph& graph, Value* x, int64_t axis, Value* count);
/// The sizes of axes [begin, end), as an int64 vector.
Value* sizes_of(Graph& graph, Value* x, int64_t begin, int64_t end);

}  // namespace ferrule
