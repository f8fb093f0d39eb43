#include "formats/onnx/export/exporter.h"

#include <algorithm>

#include "base/fail.h"
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/quantization.h"
#include "formats/onnx/export/export.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace writing {
namespace {

const Rule* find_rule(const Node& node) {
  for (const auto family :
       {elementwise_rules, movement_rules, product_rules, quantization_rules, reduction_rules, repetition_rules}) {
    const Rules rules = family();
    const auto found = std::ranges::find(rules, node.op.name(), &Rule::name);
    if (found != rules.end()) return &*found;
  }
  return nullptr;
}

Ints or_plain(const Ints& layout, size_t rank) { return layout.empty() ? iota(0, static_cast<int64_t>(rank)) : layout; }

Tensor in_layout(Tensor constant, const Ints& layout) {
  if (layout.empty() || constant.rank() == 0) return constant;
  Shape shape = constant.shape();
  while (shape.size() < layout.size()) shape.insert(0, 1);
  return (shape == constant.shape() ? constant : constant.reshape(shape)).permute(layout);
}

bool is_literal(const Value* value) { return value->data && !value->producer; }
bool is_plain_float(const Value* value) { return value && !value->type.quantization() && is_real(value->type); }

/// Whether DequantizeLinear reads such numbers.
bool is_linear(DataType type) { return !is_float(type) && (bit_width(type) <= 16 || type == DataType::Int32); }

/// Whether the node is a layer with float weights, or only converts or moves what one reads.
bool leads_to_float_layer(const Node& node) {
  if (node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>())
    return node.input(kWeights)->data && is_plain_float(node.input(kWeights)) &&
           !produced_by<Cast>(node.input(kWeights)) && !produced_by<Dequantize>(node.input(kWeights));
  const auto leads_on = [](const Use& use) { return use.node && use.index == 0 && leads_to_float_layer(*use.node); };
  return (node.as<Cast>() || node.as<Pool>() || is_view(node.op)) && is_plain_float(node.output()) &&
         std::ranges::any_of(node.output()->uses, leads_on);
}

/// ONNX Runtime rounds a float layer's weights by itself if its input has one scale. So that scale is repeated along
/// the shortest axis that can have several, which means the same.
ElementType with_scale_repeated(const Value* value, const Ints& layout) {
  Quantization parameters = *value->type.quantization();
  for (size_t axis = 0; axis < layout.size() && layout.size() == value->rank(); ++axis) {
    const Dim size = value->shape[layout[axis]];
    if (!size.known() || size.number() < 2 ||
        (!parameters.per_tensor() && size.number() >= std::ssize(parameters.scales)))
      continue;
    parameters = {std::vector(size.number(), parameters.scales[0]),
                  std::vector(size.number(), parameters.zero_points[0]), static_cast<int>(axis)};
  }
  return {value->type.data_type(), parameters};
}

}  // namespace

Ints channels_first(size_t rank) { return move_axis(rank, -1, 1); }

Wires Exporter::write(Graph& graph, const Wires& inputs) {
  simplify(graph);
  make_weights_unsigned(graph);
  for (size_t k = 0; k < inputs.size(); ++k)
    written_[graph.inputs()[k]->id] = {{inputs[k], or_plain({}, graph.inputs()[k]->rank())}};
  for (const Node* node : graph.nodes()) {
    node_ = node;
    label = node->name.substr(0, node->name.find(';'));
    allows_int8_input = node->as<MatMul>() && node->as<MatMul>()->allows_int8_input;
    try {
      const Rule* rule = find_rule(*node);
      require(rule != nullptr, "the exporter has no rule for it");
      rule->write(*this);
    } catch (const Error& error) {
      unsupported.add(node->name, node->op.name(), error.what());
      for (size_t k = 0; k < node->outputs.size(); ++k) set({"missing", node->output(k)->type.data_type()}, {}, k);
    }
  }
  Wires outputs;
  for (const Value* output : graph.outputs()) outputs.push_back(form_of(output, {}));
  return outputs;
}

Ints Exporter::layout(size_t index) const {
  const Value* value = node_->input(index);
  return is_literal(value) ? or_plain({}, value->rank()) : written_.at(value->id).front().layout;
}

Ints Exporter::shared_layout() const {
  const size_t rank = node_->output()->rank();
  for (size_t k = 0; k < node_->inputs.size(); ++k) {
    if (node_->input(k) && node_->input(k)->rank() == rank && !std::ranges::is_sorted(layout(k))) return layout(k);
  }
  return or_plain({}, rank);
}

Wire Exporter::form_of(const Value* value, const Ints& layout) {
  const size_t rank = value->rank();
  const Ints wanted = rank == 0 || std::ranges::is_sorted(layout) ? or_plain({}, rank) : layout;
  std::vector<Written>& forms = written_[value->id];
  if (const auto found = std::ranges::find(forms, wanted, &Written::layout); found != forms.end()) return found->wire;

  Wire wire;
  if (is_literal(value)) {
    wire = constant(in_layout(value->data.reinterpret(value->data.data_type()), wanted), value->name);
  } else if (wanted.size() > rank) {
    const Wire axes = ints(iota(0, static_cast<int64_t>(wanted.size() - rank)));
    wire = add("Transpose", {add("Unsqueeze", {form_of(value, {}), axes})}, {{"perm", wanted}});
  } else {
    const Ints place = inverse_permutation(forms.front().layout);
    Ints order = wanted;
    for (int64_t& axis : order) axis = place[axis];
    wire = add("Transpose", {forms.front().wire}, {{"perm", order}});
  }
  return forms.emplace_back(Written{wire, wanted}).wire;
}

Wire Exporter::stored(size_t index, const Ints& layout) {
  return node_->input(index) ? form_of(node_->input(index), layout) : Wire();
}

Wire Exporter::input(size_t index, const Ints& layout) {
  const Value* value = node_->input(index);
  if (!value || !is_real(value->type)) return stored(index, layout);
  const Value* model = is_plain_float(node_->output()) ? node_->output() : node_->input(0);
  const DataType working = is_plain_float(model) ? model->type.data_type() : DataType::Float32;
  if (!value->type.quantization()) return cast(stored(index, layout), working);

  const Ints order = std::ranges::is_sorted(layout) ? Ints() : layout;
  if (is_literal(value) && !is_linear(value->type.data_type())) {
    return constant(converted(in_layout(value->data, order), working), value->name);
  }
  if (is_uniform(value->type) && !is_literal(value) && leads_to_float_layer(*node_)) {
    const ElementType type = with_scale_repeated(value, or_plain(order, value->rank()));
    return cast(with_parameters("DequantizeLinear", stored(index, layout), type, {}, DataType::Float32), working);
  }
  // The scales follow the axes.
  const Tensor form = is_uniform(value->type) ? unbound_tensor(value->type, {})
                                              : in_layout(unbound_tensor(value->type, to_shape(value->shape)), order);
  const Wire real =
      with_parameters("DequantizeLinear", stored(index, layout), form.type(), Dims(form.shape()), DataType::Float32);
  return cast(real, working);
}

Wire Exporter::moved(size_t index, const Ints& layout) {
  const ElementType& type = node_->output()->type;
  const bool keeps_bits = node_->input(index)->type == type && is_uniform(type);
  return keeps_bits ? stored(index, layout) : input(index, layout);
}

Wire Exporter::sizes(size_t index) {
  return node_->input(index)->rank() == 1 ? indices(index) : add("Reshape", {indices(index), ints({-1})});
}

void Exporter::set(Wire wire, const Ints& layout, size_t index) {
  const Value* output = node_->output(index);
  const DataType type = output->type.data_type();
  if (is_quantized(output->type) && is_float(wire.type)) {
    require(std::ranges::is_sorted(layout) || is_uniform(output->type), "its result has several scales");
    wire = with_parameters("QuantizeLinear", cast(wire, DataType::Float32), output->type, output->shape, type);
  }
  written_[output->id] = {{cast(wire, type), or_plain(layout, output->rank())}};
}

Wire Exporter::with_parameters(std::string_view op, const Wire& wire, const ElementType& type, const Dims& shape,
                               DataType to) {
  const Quantization& parameters = *type.quantization();
  const DataType integers = type.data_type();
  require(is_linear(integers) && (integers != DataType::Int32 || is_float(to)), "ONNX cannot quantise to ", integers);
  const bool has_blocks = !parameters.per_tensor() && parameters.block_size > 0;
  if (bit_width(integers) == 16 || has_blocks) need_opset(21);

  Shape grid;
  Attributes attributes;
  if (!parameters.per_tensor()) {
    grid = has_blocks ? parameter_shape(parameters, to_shape(shape)) : Shape{std::ssize(parameters.scales)};
    attributes.push_back({"axis", int64_t{parameters.axis}});
  }
  if (has_blocks) attributes.push_back({"block_size", parameters.block_size});
  const Reals scales(parameters.scales.begin(), parameters.scales.end());
  const Ints zero_points(parameters.zero_points.begin(), parameters.zero_points.end());
  // Those of a bias are zeros, which is the default.
  const bool omits_zeros = integers == DataType::Int32 && std::ranges::count(zero_points, 0) == std::ssize(zero_points);
  return add(op,
             {wire, shared_constant(tensor_of_reals(DataType::Float32, grid, scales), "scale"),
              omits_zeros ? Wire() : shared_constant(tensor_of_integers(integers, grid, zero_points), "zero_point")},
             attributes, to);
}

}  // namespace writing

std::string export_model(Graph& graph, const Signature& signature, const Metadata& metadata) {
  writing::FileState file;
  Unsupported unsupported;
  writing::Exporter out(file, unsupported);
  writing::Wires inputs;
  for (const Port& port : signature.inputs) {
    require(!port.name.empty() && file.names.insert(port.name).second, "each input needs a name of its own");
    inputs.push_back(out.add_input(port));
  }
  std::vector<Port> ports = signature.outputs;
  for (size_t k = 0; k < ports.size(); ++k) {
    const Value* output = graph.outputs()[k];
    const bool is_that_input = !output->producer && !output->data && output->name == ports[k].name;
    if (!is_that_input) ports[k].name = file.claim(ports[k].name);
  }
  const writing::Wires outputs = out.write(graph, inputs);
  unsupported.throw_if_any("be saved as ONNX");
  for (size_t k = 0; k < ports.size(); ++k) out.add_output(ports[k], outputs[k]);
  return out.model_bytes(metadata);
}

}  // namespace ferrule::onnx
