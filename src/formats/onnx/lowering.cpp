#include "formats/onnx/lowering.h"

#include <algorithm>

#include "formats/onnx/narrow_values.h"
#include "formats/onnx/scope.h"
#include "graph/evaluate.h"
#include "ops/compose.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {

Lowering::Lowering(Scope& scope, const NodeProto& proto, Bindings inputs)
    : graph(scope.graph()),
      opset(scope.opset_of(proto.domain)),
      scope(scope),
      proto_(proto),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()),
      outputs_(proto.outputs.size()) {
  for (const AttributeProto& attribute : proto.attributes) {
    if (const AttributeProto* value = scope.resolve(attribute)) attributes_.push_back({attribute.name, value});
  }
}

bool Lowering::allows_int8_input() const { return proto_.allows_int8_input; }

bool Lowering::has_input(size_t index) const {
  return index < inputs_.size() && inputs_[index].kind != Binding::Kind::Nothing;
}

Binding Lowering::binding(size_t index) {
  if (index >= inputs_.size()) return {};
  inputs_read_[index] = true;
  return inputs_[index];
}

Term Lowering::input(size_t index) {
  require(has_input(index), "input ", index, " is missing");
  const Binding input = binding(index);
  require(!input.is_sequence(), "input ", index, " is a sequence, not a tensor");
  return {graph, input.values[0]};
}

Term Lowering::optional_input(size_t index) { return has_input(index) ? input(index) : Term(); }

Tensor Lowering::constant_input(size_t index, std::string_view what) { return require_constant(input(index), what); }

Ints Lowering::constant_integers(size_t index, std::string_view what) {
  require(!is_real(input(index).type()), what, " must be integers, not ", input(index).type());
  return ferrule::integers(constant_input(index, what));
}

int64_t Lowering::constant_integer(size_t index, std::string_view what) {
  const Ints numbers = constant_integers(index, what);
  require(numbers.size() == 1, what, " must be one number, not ", numbers.size());
  return numbers[0];
}

bool Lowering::has(std::string_view name) const {
  return std::any_of(attributes_.begin(), attributes_.end(), [&](const Attribute& a) { return a.name == name; });
}

const AttributeProto* Lowering::read(std::string_view name, AttributeType type, bool required) {
  for (Attribute& attribute : attributes_) {
    if (attribute.name != name) continue;
    attribute.read = true;
    if (attribute.value->type == type) return attribute.value;
    refuse("the attribute '", name, "' has type ", attribute.value->type, ", not ", type);
  }
  if (required) refuse("the attribute '", name, "' is missing");
  return nullptr;
}

int64_t Lowering::integer(std::string_view name, std::optional<int64_t> fallback) {
  const AttributeProto* attribute = read(name, AttributeType::Int, !fallback);
  return attribute ? attribute->integer : fallback.value_or(0);
}

float Lowering::real(std::string_view name, std::optional<float> fallback) {
  const AttributeProto* attribute = read(name, AttributeType::Float, !fallback);
  return attribute ? attribute->real : fallback.value_or(0);
}

std::string_view Lowering::string(std::string_view name, std::optional<std::string_view> fallback) {
  const AttributeProto* attribute = read(name, AttributeType::String, !fallback);
  return attribute ? attribute->string : fallback.value_or("");
}

Ints Lowering::integers(std::string_view name) {
  const AttributeProto* attribute = read(name, AttributeType::Ints, false);
  return attribute ? attribute->integers : Ints();
}

std::vector<float> Lowering::reals(std::string_view name) {
  const AttributeProto* attribute = read(name, AttributeType::Floats, false);
  return attribute ? attribute->reals : std::vector<float>();
}

Names Lowering::strings(std::string_view name) {
  const AttributeProto* attribute = read(name, AttributeType::Strings, false);
  return attribute ? attribute->strings : Names();
}

Tensor Lowering::tensor(std::string_view name) {
  const TensorProto& stored = *read(name, AttributeType::Tensor, true)->tensor;
  onnx::data_type(stored.type_code);
  return stored.tensor;
}

Binding Lowering::constant_attribute(std::string_view name) {
  return constant_of(graph, *read(name, AttributeType::Tensor, true)->tensor);
}

Tensor Lowering::list(std::string_view name) {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  if (found == attributes_.end()) return {};
  found->read = true;
  return list_in(*found->value);
}

DataType Lowering::data_type(std::string_view name, std::optional<DataType> fallback) {
  const int64_t code = fallback ? integer(name, 0) : integer(name);
  return code == 0 && fallback ? *fallback : onnx::data_type(code);
}

const GraphProto& Lowering::body(std::string_view name) { return *read(name, AttributeType::Graph, true)->graph; }

void Lowering::expect(std::string_view name, int64_t value) {
  if (integer(name, value) != value) refuse(name, "=", integer(name), " is not supported");
}

void Lowering::ignore(std::string_view attribute) {
  for (Attribute& other : attributes_) other.read |= other.name == attribute;
}

Term Lowering::scalar(const ElementType& type, double number) { return {graph, ferrule::scalar(graph, type, number)}; }

Term Lowering::ints(const Ints& numbers) { return {graph, int_vector(graph, numbers)}; }

Term Lowering::floats(const std::vector<float>& numbers) {
  return constant(tensor_of_reals(DataType::Float32, {std::ssize(numbers)}, {numbers.begin(), numbers.end()}));
}

bool Lowering::wants(size_t index) const { return index < outputs_.size() && !proto_.outputs[index].empty(); }

void Lowering::set_output(size_t index, Binding binding) {
  if (index < outputs_.size()) outputs_[index] = std::move(binding);
}

std::vector<std::optional<Binding>> Lowering::finish() {
  for (const Attribute& attribute : attributes_) {
    if (!attribute.read) refuse("the attribute '", attribute.name, "' is not supported");
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (has_input(index) && !inputs_read_[index]) refuse("input ", index, " is not supported");
  }
  return std::move(outputs_);
}

}  // namespace ferrule::onnx
