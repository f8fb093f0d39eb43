#include "formats/tflite/lowering.h"

#include "graph/evaluate.h"

namespace ferrule::tflite {

FlatTable Lowering::options(Options type) const {
  return record.options_type == static_cast<int>(type) ? record.options : FlatTable();
}

int64_t Lowering::input_tensor(size_t index) const {
  require(has(index), "input ", index, " is missing");
  return record.inputs[index];
}

int64_t Lowering::output_tensor(size_t index) const {
  require(index < output_count(), "output ", index, " is missing");
  return record.outputs[index];
}

Value* Lowering::any_input(size_t index) const {
  scope.type_of(input_tensor(index));
  return scope.value(input_tensor(index));
}

Value* Lowering::input(size_t index) const {
  require(!input_record(index).is_list, "a tensor list is not supported at input ", index);
  require(!input_record(index).is_complex, "complex numbers are not supported at input ", index);
  return any_input(index);
}

Term Lowering::real_input(size_t index) const {
  const Term x = term(index);
  return is_quantized(x->type) ? x.cast(DataType::Float32) : x;
}

Term Lowering::stored_input(size_t index) const {
  Value* x = scope.value(input_tensor(index));
  return {graph, with_type(graph, x, x->type.data_type())};
}

Term Lowering::sizes_input(size_t index) const {
  const Term sizes = term(index);
  require(!is_real(sizes->type), "input ", index, " must hold integers, not ", sizes->type);
  return sizes.flatten(0, std::ssize(sizes->shape)).cast(DataType::Int64);
}

Term Lowering::widths_input(size_t index, int64_t axes) const {
  const Term pairs = sizes_input(index);
  require(!conflict(pairs.dim(0), 2 * axes), "the widths have shape ", input(index)->shape, ", not [", axes, ", 2]");
  return pairs.slice(0, 0, 2 * axes, 2).concat(0, {pairs.slice(0, 1, 2 * axes, 2)});
}

Ints Lowering::constant_integers(size_t index, std::string_view what) const {
  return integers(require_constant(sizes_input(index), what));
}

int64_t Lowering::constant_integer(size_t index, std::string_view what) const {
  const Ints numbers = constant_integers(index, what);
  require(numbers.size() == 1, what, " must be one number, not ", numbers.size());
  return numbers[0];
}

size_t Lowering::rank(size_t index) const {
  const size_t axes = scope.value(input_tensor(index))->rank();
  return input_record(index).is_complex && axes > 0 ? axes - 1 : axes;
}

std::optional<Lowering> Lowering::writer(size_t index) const {
  const OperatorRecord* other = scope.writer_of(input_tensor(index));
  return other ? std::optional(Lowering(scope, *other)) : std::nullopt;
}

ElementType Lowering::intermediate_type(size_t index) const {
  require(index < record.intermediates.size() && record.intermediates[index] >= 0, "intermediate tensor ", index,
          " is missing");
  return scope.type_of(record.intermediates[index]);
}

void Lowering::set_output(Value* value, size_t index) {
  const ElementType& type = output_type(index);
  const bool same_storage = value->type.data_type() == type.data_type();
  if (same_storage && !(is_real(value->type) && is_real(type))) return set_output_bits(value, index);
  scope.bind(output_tensor(index), {cast(graph, value, type)});
}

void Lowering::set_output_bits(Value* value, size_t index) {
  scope.bind(output_tensor(index),
             {output_record(index).is_list ? value : with_type(graph, value, output_type(index))});
}

void Lowering::update_variable(size_t index, Value* value) {
  const State state = scope.state_of(input_tensor(index));
  scope.variables.assign(state, cast(graph, value, state.initial.type()));
}

Activation activation_of(int64_t number) {
  require(number >= 0 && number <= static_cast<int>(Activation::SignBit), "the fused activation ", number,
          " is unknown");
  return static_cast<Activation>(number);
}

Activation activation_at(const FlatTable& options, int field) { return activation_of(options.get<uint8_t>(field)); }

Value* activate(Graph& graph, Value* x, Activation activation) {
  switch (activation) {
    case Activation::None: return x;
    case Activation::Relu: return graph.add(kRelu, {x});
    case Activation::ReluN1To1: return graph.add(Unary{UnaryKind::Clamp, -1, 1}, {x});
    case Activation::Relu6: return graph.add(Unary{UnaryKind::Clamp, 0, 6}, {x});
    default:
      // A quantised type that suits the result of tanh cannot hold its argument.
      require(activation == Activation::Tanh && is_float(x->type.data_type()), "the fused activation ", activation,
              " is not supported on ", x->type.data_type());
      return unary(graph, UnaryKind::Tanh, x);
  }
}

}  // namespace ferrule::tflite
