#include "ferrule/ops/reshaping.h"

#include "ferrule/ops/movement.h"
#include "formats/tflite/lowering.h"

// Operators that change only a shape, that read one, or that make a tensor from one.
namespace ferrule::tflite {
namespace {

Value* new_shape(const Lowering& op) {
  enum { kNewShape };
  if (op.has(1) && op.rank(1) == 1) return op.sizes_input(1);
  const FlatTable options = op.options(Options::Reshape);
  if (!options.has(kNewShape)) {
    const TensorRecord& output = op.output_record();
    return int_vector(op.graph, Ints(output.signature.begin(), output.signature.end() - (output.is_complex ? 1 : 0)));
  }
  // Old converters wrote a scalar's shape as [0].
  const Ints shape = options.integers(kNewShape);
  return int_vector(op.graph, shape == Ints{0} ? Ints() : shape);
}

void lower_reshape(Lowering& op) {
  Value* shape = new_shape(op);
  if (op.input_record(0).is_complex) shape = op.graph.add(Concat{0}, {shape, int_vector(op.graph, {2})});
  op.set_output_bits(op.graph.add(Reshape{}, {op.any_input(0), shape}));
}

void lower_squeeze(Lowering& op) {
  enum { kAxes };
  const Ints listed = op.options(Options::Squeeze).integers(kAxes);
  Value* x = op.any_input(0);
  Ints axes;
  const auto rank = static_cast<int64_t>(op.rank(0));
  for (const int64_t axis : listed) resolve_axis(axis, rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool drops =
        listed.empty() ? x->shape[axis].number() == 1 : contains(listed, axis) || contains(listed, axis - rank);
    if (drops) axes.push_back(axis);
  }
  op.set_output_bits(squeeze(op.graph, x, axes));
}

void lower_expand_dims(Lowering& op) {
  const int64_t axis = resolve_axis(op.constant_integer(1, "the axis"), op.rank(0) + 1);
  op.set_output_bits(unsqueeze(op.graph, op.any_input(0), {axis}));
}

Value* shape_of_input(const Lowering& op) {
  return sizes_of(op.graph, op.scope.value(op.input_tensor(0)), 0, static_cast<int64_t>(op.rank(0)));
}

void lower_rank(Lowering& op) { op.set_output(scalar(op.graph, DataType::Int32, static_cast<double>(op.rank(0)))); }

void lower_fill(Lowering& op) {
  op.set_output_bits(op.graph.add(Expand{}, {reshape(op.graph, op.input(1), {}), op.sizes_input(0)}));
}

void lower_zeros_like(Lowering& op) {
  op.input(0);
  op.set_output(op.graph.add(Expand{}, {scalar(op.graph, op.output_type(), 0), shape_of_input(op)}));
}

void lower_broadcast_to(Lowering& op) { op.set_output_bits(op.graph.add(Expand{}, {op.input(0), op.sizes_input(1)})); }

/// The shape that two shapes broadcast to.
void lower_broadcast_args(Lowering& op) {
  Graph& graph = op.graph;
  Value* a = op.sizes_input(0);
  Value* b = op.sizes_input(1);
  if (a->shape[0].number() < b->shape[0].number()) std::swap(a, b);
  b = graph.add(Concat{0}, {int_vector(graph, Ints((a->shape[0] - b->shape[0]).number(), 1)), b});
  op.set_output(graph.add(Select{}, {binary(graph, BinaryKind::Equal, a, 1), b, a}));
}

void lower_range(Lowering& op) {
  const auto bound = [&](size_t index) { return op.term(index).reshape(Ints{}); };
  const Term start = bound(0);
  const Term limit = bound(1);
  const Term step = bound(2);
  if (!is_real(start.type())) return op.set_output(start.then(Range{}, {limit, step}));
  // TFLite counts the steps in float32, where 0.9 / 0.3 and the like may round to a whole number.
  op.set_output(((limit - start) / step).range() * step + start);
}

constexpr OperatorRule kRules[] = {
    {"RESHAPE", lower_reshape},
    {"SQUEEZE", lower_squeeze},
    {"EXPAND_DIMS", lower_expand_dims},
    {"SHAPE", [](Lowering& op) { op.set_output(shape_of_input(op)); }},
    {"RANK", lower_rank},
    {"FILL", lower_fill},
    {"ZEROS_LIKE", lower_zeros_like},
    {"BROADCAST_TO", lower_broadcast_to},
    {"BROADCAST_ARGS", lower_broadcast_args},
    {"RANGE", lower_range},
};

}  // namespace

OperatorRules reshaping_rules() { return kRules; }

}  // namespace ferrule::tflite
