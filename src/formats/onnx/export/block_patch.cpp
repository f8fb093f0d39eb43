#include "formats/onnx/export/block_patch.h"

#include <algorithm>
#include <set>

#include "formats/onnx/export/messages.h"
#include "formats/onnx/file/wire.h"
#include "tensor/elements.h"

namespace ferrule::onnx {
namespace {

using namespace writing;

// The numbers of the fields, from onnx.proto.
enum : uint32_t { kModelGraph = 7, kGraphNode = 1, kGraphInitializer = 5, kNodeOutput = 2, kTensorName = 8 };

/// Empty if the message has no such field.
std::string_view first_field(std::string_view message, uint32_t number) {
  std::optional<std::string_view> found;
  for_each_field(message, [&](const Field& field) {
    if (field.number == number && !found) found = field.bytes();
  });
  return found.value_or("");
}

bool swaps_axes(const NodeProto& node) {
  const auto is_plain = [](const AttributeProto& perm) { return perm.integers == Ints{0, 1}; };
  return node.op == "Transpose" && std::ranges::none_of(node.attributes, is_plain);
}

bool gathers_rows(const NodeProto& node) {
  return node.op == "Gather" &&
         std::ranges::all_of(node.attributes, [](const auto& axis) { return axis.integer == 0; });
}

/// The initializers that hold one matrix.
struct BlockWires {
  BlockWires(GraphWriter& out, const Tensor& matrix, const TensorProto& old)
      : rows(matrix.shape()[0]),
        terms(matrix.shape()[1]),
        bits(bit_width(matrix.data_type())),
        block(matrix.type().quantization()->block_size) {
    const std::vector<float>& numbers = matrix.type().quantization()->scales;
    const Shape grid{rows, terms / block};
    codes = out.constant({DataType::UInt8, {rows, grid[1], block * bits / 8}, matrix.data()}, text(old.name, "_codes"));
    scales = out.constant(tensor_of_reals(old.tensor.type(), grid, {numbers.begin(), numbers.end()}),
                          text(old.name, "_scales"));
  }

  void write_in_place_of(const NodeProto& node, GraphWriter& out) const {
    const auto input = [&](size_t k) { return Wire{std::string(node.inputs[k])}; };
    const Wires outputs{{std::string(node.outputs[0])}};
    if (node.op == "MatMul") {
      constexpr int64_t kInt8Input = 4;
      out.write_node("com.microsoft.MatMulNBits", {input(0), codes, scales},
                     {{"K", terms}, {"N", rows}, {"bits", bits}, {"block_size", block}, {"accuracy_level", kInt8Input}},
                     outputs);
    } else if (node.op == "Gather") {
      const Wire table = out.add("Reshape", {codes, out.ints({rows, terms * bits / 8})});
      out.write_node("com.microsoft.GatherBlockQuantized", {table, input(1), scales},
                     {{"bits", bits}, {"block_size", block}, {"gather_axis", 0}, {"quantize_axis", 1}}, outputs);
    }
  }

  int64_t rows;
  int64_t terms;
  int64_t bits;
  int64_t block;
  Wire codes;
  Wire scales;
};

}  // namespace

std::unique_ptr<BlockPatch> BlockPatch::open(const SharedBytes& file, const ExternalData& external) {
  ModelProto model = parse_model(file, external);
  const auto is_runtimes = [](const NodeProto& node) { return node.domain == "com.microsoft"; };
  if (std::ranges::none_of(model.graph.nodes, is_runtimes)) return nullptr;
  return std::unique_ptr<BlockPatch>(new BlockPatch(file, std::move(model)));
}

BlockPatch::BlockPatch(SharedBytes file, ModelProto model) : file_(std::move(file)), model_(std::move(model)) {
  for (const TensorProto& initializer : model_.graph.initializers) views_[initializer.name] = {&initializer, false};
  for (const NodeProto& node : model_.graph.nodes) {
    const View* view = view_read_by(node);
    if (view && swaps_axes(node)) views_[node.outputs[0]] = {view->initializer, !view->is_transposed};
  }
}

const BlockPatch::View* BlockPatch::view_read_by(const NodeProto& node) const {
  if (node.op != "MatMul" && !swaps_axes(node) && !gathers_rows(node)) return nullptr;
  const auto found = views_.find(node.inputs.at(node.op == "MatMul" ? 1 : 0));
  return found == views_.end() ? nullptr : &found->second;
}

bool BlockPatch::can_replace(std::string_view name) const {
  const auto is_view = [&](std::string_view tensor) {
    return views_.contains(tensor) && views_.at(tensor).initializer->name == name;
  };
  const auto is_port = [&](const ValueInfoProto& port) { return is_view(port.name); };
  const GraphProto& graph = model_.graph;
  if (std::ranges::any_of(graph.outputs, is_port) || std::ranges::any_of(graph.initialized_inputs, is_port))
    return false;
  // Whether the terms run along its first axis.
  std::set<bool> ways;
  for (const NodeProto& node : graph.nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph && std::ranges::any_of(attribute.graph->captures, is_view)) return false;
    }
    const auto count = std::ranges::count_if(node.inputs, is_view);
    if (count == 0) continue;
    const View* view = view_read_by(node);
    if (count > 1 || !view || view->initializer->name != name) return false;
    if (!swaps_axes(node)) ways.insert((node.op == "MatMul") != view->is_transposed);
  }
  return ways.size() == 1;
}

std::string BlockPatch::write(const Matrices& matrices) const {
  FileState state;
  std::map<std::string_view, const NodeProto*> makers;
  for (const NodeProto& node : model_.graph.nodes) {
    for (const std::string_view output : node.outputs) state.names.emplace(output);
    makers[node.outputs[0]] = &node;
  }
  for (const auto& [name, view] : views_) state.names.emplace(name);

  GraphWriter out(state);
  std::map<std::string_view, BlockWires> replaced;
  for (const auto& [name, matrix] : matrices) replaced.try_emplace(name, out, matrix, *views_.at(name).initializer);
  const auto write_node = [&](const Field& field) {
    // No output needs a node that the model lacks.
    const auto found = makers.find(first_field(field.bytes(), kNodeOutput));
    if (found == makers.end()) return;
    const View* view = view_read_by(*found->second);
    if (!view || !replaced.contains(view->initializer->name)) return out.copy(field);
    out.label = found->second->label();
    replaced.at(view->initializer->name).write_in_place_of(*found->second, out);
  };
  const auto write_initializer = [&](const Field& field) {
    const TensorProto& old = *views_.at(first_field(field.bytes(), kTensorName)).initializer;
    if (replaced.contains(old.name)) return;
    // One that lies in another file has to move into this one.
    if (!old.tensor || field.bytes().size() > old.tensor.byte_size()) return out.copy(field);
    state.names.erase(std::string(old.name));
    out.constant(old.tensor, old.name);
  };

  std::string bytes;
  for_each_field({reinterpret_cast<const char*>(file_.bytes.data()), file_.bytes.size()}, [&](const Field& part) {
    if (part.number != kModelGraph) return append_field(bytes, part);
    for_each_field(part.bytes(), [&](const Field& field) {
      if (field.number == kGraphNode) return write_node(field);
      if (field.number == kGraphInitializer) return write_initializer(field);
      out.copy(field);
    });
    append_field(bytes, {kModelGraph, Field::Encoding::Bytes, 0, out.fields()});
  });
  return bytes;
}

}  // namespace ferrule::onnx
