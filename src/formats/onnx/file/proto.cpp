#include "formats/onnx/file/proto.h"

#include <algorithm>
#include <unordered_set>

#include "base/budget.h"
#include "base/fail.h"
#include "formats/onnx/file/node_order.h"
#include "formats/onnx/file/wire.h"
#include "tensor/elements.h"

// The field numbers are those of onnx.proto.
namespace ferrule::onnx {
namespace {

std::string_view read_domain(const Field& field) { return field.bytes() == "ai.onnx" ? "" : field.bytes(); }

std::string qualified(std::string_view domain, std::string_view op) {
  return domain.empty() ? std::string(op) : text(domain, ".", op);
}

void add_opset(std::string_view message, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) domain = read_domain(field);
    if (field.number == 2) version = field.integer();
  });
  opsets[domain] = version;
}

void add_entry(std::string_view message, Metadata& metadata) {
  std::string key;
  std::string value;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) key = field.bytes();
    if (field.number == 2) value = field.bytes();
  });
  metadata[key] = value;
}

bool is_entry(std::string_view message, std::string_view key, std::string_view value) {
  int matches = 0;
  for_each_field(message, [&](const Field& field) {
    if (field.number <= 2) matches += field.bytes() == (field.number == 1 ? key : value);
  });
  return matches == 2;
}

Axis read_axis(std::string_view message) {
  Axis axis;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1 && field.integer() >= 0) axis.size = field.integer();  // Exporters write -1 for a free one.
    if (field.number == 2) axis.name = field.bytes();
  });
  return axis;
}

void read_tensor_type(std::string_view message, ValueInfoProto& info) {
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) info.type_code = field.integer();
    if (field.number != 2) return;
    std::vector<Axis>& shape = info.shape.emplace();
    for_each_field(field.bytes(), [&](const Field& axis) {
      if (axis.number == 1) shape.push_back(read_axis(axis.bytes()));
    });
  });
}

/// What a type becomes when it turns out to hold a `field`, of those in TypeProto.
ValueInfoProto::Kind nested(ValueInfoProto::Kind outer, uint32_t field) {
  using enum ValueInfoProto::Kind;
  enum { kSequence = 4, kMap = 5, kOptional = 9 };
  if (field == kOptional && outer == Tensor) return Optional;
  if (field == kSequence && (outer == Tensor || outer == Optional)) return Sequence;
  return field == kMap && outer == Sequence ? Maps : Other;
}

void read_type(std::string_view message, ValueInfoProto& info) {
  enum { kTensor = 1, kMap = 5, kDenotation = 6 };
  for_each_field(message, [&](const Field& type) {
    if (type.number == kTensor) return read_tensor_type(type.bytes(), info);
    if (type.number == kDenotation || (info.kind = nested(info.kind, type.number)) == ValueInfoProto::Kind::Other)
      return;
    for_each_field(type.bytes(), [&](const Field& part) {
      if (part.number == (type.number == kMap ? 2 : 1)) read_type(part.bytes(), info);
    });
  });
}

ValueInfoProto read_value_info(std::string_view message) {
  ValueInfoProto info;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) info.name = field.bytes();
    if (field.number == 2) read_type(field.bytes(), info);
  });
  return info;
}

class Parser {
 public:
  Parser(const SharedBytes& file, const ExternalData& external) : tensors_(file, external) {}

  GraphProto read_graph(std::string_view message) {
    check_nesting(depth_++);
    GraphProto graph;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case 1: graph.nodes.push_back(read_node(field.bytes())); break;
        case 2: graph.name = field.bytes(); break;
        case 10: graph.description = field.bytes(); break;
        case 5: graph.initializers.push_back(tensors_.read(field.bytes())); break;
        case 11: graph.inputs.push_back(read_value_info(field.bytes())); break;
        case 12: graph.outputs.push_back(read_value_info(field.bytes())); break;
        case 15: graph.initializers.push_back(tensors_.read_sparse(field.bytes())); break;
        default: break;
      }
    });
    std::unordered_set<std::string_view> initialized;
    for (const TensorProto& initializer : graph.initializers) initialized.insert(initializer.name);
    const auto is_initialized = [&](const ValueInfoProto& input) { return initialized.contains(input.name); };
    std::ranges::copy_if(graph.inputs, std::back_inserter(graph.initialized_inputs), is_initialized);
    std::erase_if(graph.inputs, is_initialized);
    order_nodes(graph);
    --depth_;
    return graph;
  }

  FunctionProto read_function(std::string_view message) {
    FunctionProto function;
    std::string_view name;
    std::string_view domain;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case 1: name = field.bytes(); break;
        case 4: function.body.inputs.push_back({field.bytes()}); break;
        case 5: function.body.outputs.push_back({field.bytes()}); break;
        case 7: function.body.nodes.push_back(read_node(field.bytes())); break;
        case 9: add_opset(field.bytes(), function.opsets); break;
        case 10: domain = read_domain(field); break;
        case 11: function.defaults.push_back(read_attribute(field.bytes())); break;
        case 13: function.overload = field.bytes(); break;
        default: break;
      }
    });
    function.op = qualified(domain, name);
    order_nodes(function.body);
    return function;
  }

 private:
  NodeProto read_node(std::string_view message) {
    spend_operator(0);
    NodeProto node;
    std::string_view op;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case 1: node.inputs.push_back(field.bytes()); break;
        case 2: node.outputs.push_back(field.bytes()); break;
        case 3: node.name = field.bytes(); break;
        case 4: op = field.bytes(); break;
        case 5: node.attributes.push_back(read_attribute(field.bytes())); break;
        case 7: node.domain = read_domain(field); break;
        case 8: node.overload = field.bytes(); break;
        case 9: node.allows_int8_input |= is_entry(field.bytes(), kAccuracyLevel, kInt8Level); break;
        default: break;
      }
    });
    node.op = qualified(node.domain, op);
    return node;
  }

  AttributeProto read_attribute(std::string_view message) {
    AttributeProto attribute;
    int64_t type = 0;
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case 1: attribute.name = field.bytes(); break;
        case 2: attribute.real = field.real(); break;
        case 3: attribute.integer = field.integer(); break;
        case 4: attribute.string = field.bytes(); break;
        case 5: attribute.tensor = std::make_shared<TensorProto>(tensors_.read(field.bytes())); break;
        case 6: attribute.graph = std::make_shared<GraphProto>(read_graph(field.bytes())); break;
        case 7: field.add_to(attribute.reals); break;
        case 8: field.add_to(attribute.integers); break;
        case 9: attribute.strings.push_back(field.bytes()); break;
        case 20: type = field.integer(); break;
        case 21: attribute.reference = field.bytes(); break;
        case 22: attribute.tensor = std::make_shared<TensorProto>(tensors_.read_sparse(field.bytes())); break;
        default: break;
      }
    });
    if (type > 0 && type <= static_cast<int64_t>(AttributeType::Strings)) {
      attribute.type = static_cast<AttributeType>(type);
    }
    if (attribute.tensor) attribute.type = AttributeType::Tensor;
    const bool is_hollow = (attribute.type == AttributeType::Tensor && !attribute.tensor) ||
                           (attribute.type == AttributeType::Graph && !attribute.graph);
    require(!is_hollow || !attribute.reference.empty(), "the attribute '", attribute.name, "' has no value");
    return attribute;
  }

  TensorReader tensors_;
  uint64_t depth_ = 0;
};

template <class Proto>
std::pair<std::string_view, std::string_view> callee_of(const Proto& proto) {
  return {proto.op, proto.overload};
}

}  // namespace

Tensor list_in(const AttributeProto& attribute) {
  const auto& [reals, integers, strings] = std::tie(attribute.reals, attribute.integers, attribute.strings);
  switch (attribute.type) {
    case AttributeType::Floats:
      return tensor_of_reals(DataType::Float32, {std::ssize(reals)}, {reals.begin(), reals.end()});
    case AttributeType::Ints: return tensor_of_integers(DataType::Int64, {std::ssize(integers)}, integers);
    case AttributeType::Strings: return string_tensor({std::ssize(strings)}, {strings.begin(), strings.end()});
    default: require(attribute.tensor != nullptr, "the attribute '", attribute.name, "' is not a list");
  }
  data_type(attribute.tensor->type_code);
  return attribute.tensor->tensor;
}

const FunctionProto* ModelProto::function_for(const NodeProto& node) const {
  const auto found = std::ranges::lower_bound(functions, callee_of(node), {}, callee_of<FunctionProto>);
  return found != functions.end() && callee_of(*found) == callee_of(node) ? &*found : nullptr;
}

ModelProto parse_model(const SharedBytes& file, const ExternalData& external) {
  Parser parser(file, external);
  ModelProto model;
  for_each_field({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()}, [&](const Field& field) {
    if (field.number == 2) model.info.producer = field.bytes();
    if (field.number == 4) model.info.domain = field.bytes();
    if (field.number == 5) model.info.version = field.integer();
    if (field.number == 6) model.info.description = field.bytes();
    if (field.number == 14) add_entry(field.bytes(), model.info.entries);
    if (field.number == 7) model.graph = parser.read_graph(field.bytes());
    if (field.number == 8) add_opset(field.bytes(), model.opsets);
    if (field.number == 25) model.functions.push_back(parser.read_function(field.bytes()));
  });
  model.info.graph_name = model.graph.name;
  model.info.graph_description = model.graph.description;
  std::ranges::stable_sort(model.functions, {}, callee_of<FunctionProto>);
  require(!model.graph.outputs.empty(), "this is not an ONNX, TFLite or Arm NN model: it has no graph with outputs");
  require(!model.opsets.empty(), "the model imports no operator set: it may be truncated");
  if (!model.graph.captures.empty()) fail("nothing in the model gives the tensor '", model.graph.captures[0], "'");
  return model;
}

}  // namespace ferrule::onnx
