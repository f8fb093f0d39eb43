#include "formats/armnn/lowering.h"

#include <algorithm>

#include "base/made_once.h"
#include "ops/compose.h"

namespace ferrule::armnn {
namespace {

Ints without_ones(const Shape& shape) {
  Ints sizes(shape.begin(), shape.end());
  std::erase(sizes, 1);
  return sizes;
}

bool is_fixed(const TensorRecord& tensor) {
  return tensor.shape && std::ranges::none_of(*tensor.shape, [](int64_t size) { return size < 0; });
}

Term with_shape(Term x, const Shape& shape) {
  return x->shape == Dims(shape) ? x : x.reshape(Ints(shape.begin(), shape.end()));
}

}  // namespace

Lowering::Lowering(Import& import, size_t index)
    : import(import), record(import.network.layers[index]), results(import.results[index]) {
  Branches branches;
  for (size_t k = 0; k < input_count(); ++k) branches.insert(input_branches(k).begin(), input_branches(k).end());
  results.values.resize(record.outputs.size());
  results.branches.assign(record.outputs.size(), branches);
}

Term Lowering::input(size_t index) const {
  require(index < input_count(), "input ", index, " is missing");
  const auto& [layer, slot, seen_as] = record.inputs[index];
  Value* value = import.results[layer].values[slot];
  require(value != nullptr, "input ", index, " is an output that layer '", import.network.layers[layer].name,
          "' does not have");
  if (!seen_as) return {import.graph, value};
  const Term reshaped =
      is_fixed(*seen_as) ? with_shape({import.graph, value}, *seen_as->shape) : Term(import.graph, value);
  return {import.graph, with_type(import.graph, reshaped, seen_as->type)};
}

Term Lowering::real_input(size_t index) const {
  const Term x = input(index);
  return is_quantized(x.type()) ? x.cast(DataType::Float32) : x;
}

Term Lowering::sizes_input(size_t index) const {
  const Term sizes = input(index);
  require(!is_real(sizes.type()), "input ", index, " must hold integers, not ", sizes.type());
  return sizes.flatten(0, std::ssize(sizes->shape)).cast(DataType::Int64);
}

const Branches& Lowering::input_branches(size_t index) const {
  const std::vector<Branches>& all = import.results[record.inputs[index].layer].branches;
  return all.empty() ? made_once([] { return Branches(); }) : all[record.inputs[index].slot];
}

Term Lowering::constant(const FlatTable& table, int field, std::string_view what) const {
  require(table.has(field), "the file lacks the ", what);
  try {
    const Tensor tensor = read_constant(table.table(field), import.network.file);
    check_quantization(tensor.type(), tensor.shape());
    return {import.graph, import.graph.constant(tensor)};
  } catch (const Error& error) {
    fail("the ", what, ": ", error.what());
  }
}

Term Lowering::ints(const Ints& numbers) const { return {import.graph, int_vector(import.graph, numbers)}; }

const TensorRecord& Lowering::output(size_t index) const {
  require(index < record.outputs.size(), "output ", index, " is missing");
  return record.outputs[index];
}

std::optional<Shape> Lowering::fixed_shape(size_t index) const {
  return is_fixed(output(index)) ? output(index).shape : std::nullopt;
}

Term Lowering::compute(Op op, Values inputs) const {
  require(is_real(inputs[0]->type) == is_real(output().type), "an input of ", inputs[0]->type,
          " cannot give an output of ", output().type);
  return {import.graph, import.graph.add(std::move(op), std::move(inputs), output().type)};
}

void Lowering::set_output(Term value, size_t index) {
  const ElementType& type = output(index).type;
  const bool keeps_bits = value.type().data_type() == type.data_type() && !(is_real(value.type()) && is_real(type));
  set_output_bits(keeps_bits ? value : value.cast(type), index);
}

void Lowering::set_output_bits(Term value, size_t index) {
  // Arm NN has [1] where a scalar would be, and on request overlooks any axis of size 1.
  if (const std::optional<Shape> shape = fixed_shape(index); shape && all_known(value->shape)) {
    require(without_ones(*shape) == without_ones(to_shape(value->shape)), "output ", index, " is declared with shape ",
            *shape, ", but has shape ", value->shape);
    value = with_shape(value, *shape);
  }
  Value* result = with_type(import.graph, value, output(index).type);
  result->add_name(index == 0 ? record.name : text(record.name, ":", index));
  results.values[index] = result;
}

bool Lowering::pretend() {
  for (size_t k = 0; k < record.outputs.size(); ++k) {
    if (!output(k).shape || !is_uniform(output(k).type)) return false;
    results.values[k] = import.graph.add_input({}, {output(k).type, numbers_or_symbols(*output(k).shape)});
  }
  return true;
}

Ints widths_at(const FlatTable& table, int field) {
  const Ints pairs = sizes_at(table, field);
  require(pairs.size() % 2 == 0, "the widths ", pairs, " are not pairs");
  Ints widths(pairs.size());
  for (size_t k = 0; k < pairs.size(); ++k) widths[k % 2 * pairs.size() / 2 + k / 2] = pairs[k];
  return widths;
}

Layout::Layout(const FlatTable& descriptor, int field, Code absent) : code_(descriptor.get<Code>(field, absent)) {
  require(code_ <= kNcdhw, "the data layout ", static_cast<int>(code_), " is unknown");
}

Term Layout::image(Term x, size_t spatial_rank) const {
  require(x.rank() == spatial_rank + 2, "shape ", x->shape, " needs ", spatial_rank + 2, " axes");
  return enter(x);
}

}  // namespace ferrule::armnn
