#include "records.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace ferrule::python {
namespace {

nb::dict attribute_dict(const Attributes& attributes) {
  nb::dict dict;
  for (const auto& [name, value] : attributes) {
    const auto* text = std::get_if<std::string>(&value);
    dict[lenient_text(name)] =
        text ? text_or_bytes(*text) : std::visit([](const auto& item) { return nb::cast(item); }, value);
  }
  return dict;
}

nb::object shape_list(const Shape& shape) { return nb::cast(std::vector(shape.begin(), shape.end())); }

std::vector<TensorSpec> infer(nb::handle adapter, std::span<const TensorSpec> inputs, const Attributes& attributes) {
  const nb::gil_scoped_acquire gil;
  nb::list records;
  for (const auto& [type, shape] : inputs) records.append(nb::make_tuple(type_record(type), shape_list(shape)));
  std::vector<TensorSpec> outputs;
  for (const nb::handle record : adapter.attr("infer")(records, attribute_dict(attributes))) {
    outputs.push_back({type_from(record[0]), Shape(nb::cast<std::vector<int64_t>>(record[1]))});
  }
  return outputs;
}

/// Python code may keep what it is given, so it gets copies.
void run(nb::handle adapter, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
         const Attributes& attributes) {
  const nb::gil_scoped_acquire gil;
  nb::list arrays;
  for (const Tensor& input : inputs) arrays.append(input ? to_array(input.clone()) : nb::none());
  nb::list wanted;
  for (const Tensor& output : outputs)
    wanted.append(nb::make_tuple(dtype_name(output.data_type()), shape_list(output.shape())));
  const nb::object results = adapter.attr("run")(arrays, attribute_dict(attributes), wanted);
  for (size_t k = 0; k < outputs.size(); ++k) {
    nb::object result = results[k];
    copy(to_tensor(result, outputs[k].data_type(), "result").reinterpret(outputs[k].type()), outputs[k]);
  }
}

}  // namespace

nb::object text_or_bytes(std::string_view text) {
  if (PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr)) return nb::steal(decoded);
  PyErr_Clear();
  return nb::bytes(text.data(), text.size());
}

nb::object lenient_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (!decoded) throw nb::python_error();
  return nb::steal(decoded);
}

nb::tuple type_record(const ElementType& type) {
  nb::object parameters = nb::none();
  if (const Quantization* q = type.quantization())
    parameters = nb::make_tuple(q->scales, q->zero_points, q->axis, q->block_size);
  return nb::make_tuple(dtype_name(type.data_type()), parameters);
}

ElementType type_from(nb::handle record) {
  const DataType type = data_type_named(nb::cast<std::string>(record[0]));
  const nb::object q = record[1];
  if (q.is_none()) return type;
  return {type,
          {nb::cast<std::vector<float>>(q[0]), nb::cast<std::vector<int32_t>>(q[1]), nb::cast<int>(q[2]),
           nb::cast<int64_t>(q[3])}};
}

nb::tuple port_record(const Port& port) {
  // In the notation of ONNX.
  std::string kind = "tensor(" + std::string(name_of(port.item_type.value_or(port.type.data_type()))) + ")";
  if (port.keys) kind = "map(" + std::string(name_of(port.keys.data_type())) + "," + kind + ")";
  nb::list sizes;
  if (port.keys || port.item_type) {
    sizes.append(nb::none());
    return nb::make_tuple(lenient_text(port.name), type_record(DataType::Sequence), sizes, "seq(" + kind + ")");
  }
  for (const Axis& axis : port.shape.value_or(std::vector<Axis>())) {
    sizes.append(axis.size != Axis::kFree ? nb::cast(axis.size)
                 : axis.name.empty()      ? nb::none()
                                          : lenient_text(axis.name));
  }
  return nb::make_tuple(lenient_text(port.name), type_record(port.type), port.shape ? nb::object(sizes) : nb::none(),
                        kind);
}

nb::tuple node_record(const NodeInfo& node) {
  nb::list inputs;
  for (const std::string& name : node.inputs) inputs.append(lenient_text(name));
  nb::list outputs;
  for (const Port& port : node.outputs) outputs.append(port_record(port));
  return nb::make_tuple(lenient_text(node.name), lenient_text(node.operators), inputs, outputs);
}

nb::tuple step_record(const StepInfo& step) {
  return nb::make_tuple(lenient_text(step.name), step.operators, step.backend, step.output, step.flops, step.seconds);
}

CustomOp custom_op_from(nb::handle adapter) {
  return {nb::cast<std::string>(adapter.attr("name")), std::bind_front(infer, adapter), std::bind_front(run, adapter)};
}

}  // namespace ferrule::python
