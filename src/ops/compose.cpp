#include "ops/compose.h"

#include "base/fail.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "tensor/elements.h"

namespace ferrule {

Value* scalar(Graph& graph, const ElementType& type, double value) {
  return graph.constant(tensor_of_reals(type, {}, {value}));
}

Value* int_vector(Graph& graph, const Ints& values) {
  return graph.constant(tensor_of_integers(DataType::Int64, {std::ssize(values)}, values));
}

Value* unary(Graph& graph, UnaryKind kind, Value* x) { return graph.add(Unary{kind}, {x}); }

Value* binary(Graph& graph, BinaryKind kind, Value* a, Value* b) { return graph.add(Binary{kind}, {a, b}); }

Value* binary(Graph& graph, BinaryKind kind, Value* a, double b) {
  // The steps of a quantised type would round the scalar.
  return binary(graph, kind, a, scalar(graph, a->type.quantization() ? DataType::Float32 : a->type, b));
}

Value* cast(Graph& graph, Value* x, const ElementType& type) {
  return x->type == type ? x : graph.add(Cast{type}, {x});
}

Value* transpose(Graph& graph, Value* x, const Ints& order) {
  Ints resolved = resolve_axes(order, x->rank());
  return resolved == iota(0, std::ssize(x->shape)) ? x : graph.add(Transpose{std::move(resolved)}, {x});
}

Value* squeeze(Graph& graph, Value* x, const Ints& axes) {
  return axes.empty() ? x : graph.add(Squeeze{resolve_axes(axes, x->rank())}, {x});
}

Value* unsqueeze(Graph& graph, Value* x, const Ints& axes) {
  return axes.empty() ? x : graph.add(Unsqueeze{resolve_axes(axes, x->rank() + axes.size())}, {x});
}

Value* with_rank(Graph& graph, Value* x, size_t rank) {
  require(x->rank() <= rank, "shape ", x->shape, " has more than ", rank, " axes");
  return unsqueeze(graph, x, iota(0, static_cast<int64_t>(rank - x->rank())));
}

Value* swap_last_axes(Graph& graph, Value* x) {
  require(x->rank() >= 2, "shape ", x->shape, " is not that of a matrix");
  return transpose(graph, x, move_axis(x->rank(), -1, -2));
}

Value* reshape(Graph& graph, Value* x, const Ints& shape) {
  return graph.add(Reshape{}, {x, int_vector(graph, shape)});
}

Value* slice(Graph& graph, Value* x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return graph.add(Slice{{resolve_axis(axis, x->rank())}, step == 1 ? Ints{} : Ints{step}},
                   {x, int_vector(graph, {start}), int_vector(graph, {end})});
}

Value* slice_to(Graph& graph, Value* x, int64_t axis, Value* count) {
  return graph.add(Slice{{resolve_axis(axis, x->rank())}}, {x, int_vector(graph, {0}), count});
}

Value* sizes_of(Graph& graph, Value* x, int64_t begin, int64_t end) {
  Value* sizes = graph.add(ShapeOf{}, {x});
  return begin == 0 && end >= std::ssize(x->shape) ? sizes : slice(graph, sizes, 0, begin, end);
}

}  // namespace ferrule
