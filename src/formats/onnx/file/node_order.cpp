#include "formats/onnx/file/node_order.h"

#include <unordered_map>

#include "base/fail.h"

namespace ferrule::onnx {
namespace {

constexpr size_t kNoNode = SIZE_MAX;

/// The node that makes each name; `kNoNode` for inputs and initializers.
std::unordered_map<std::string_view, size_t> producers_of(const GraphProto& graph) {
  std::unordered_map<std::string_view, size_t> producers;
  for (const ValueInfoProto& input : graph.inputs) producers[input.name] = kNoNode;
  for (const TensorProto& initializer : graph.initializers) producers[initializer.name] = kNoNode;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string_view name : graph.nodes[index].outputs) {
      require(name.empty() || producers.emplace(name, index).second, "the tensor '", name, "' is defined twice");
    }
  }
  return producers;
}

Names names_read_by(const NodeProto& node) {
  Names names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) names.insert(names.end(), attribute.graph->captures.begin(), attribute.graph->captures.end());
  }
  return names;
}

}  // namespace

void order_nodes(GraphProto& graph) {
  enum class Mark : uint8_t { Unseen, OnPath, Placed };
  struct Visit {
    size_t node;
    Names reads;
    size_t next = 0;
  };
  auto producers = producers_of(graph);
  std::vector<Mark> marks(graph.nodes.size());
  std::vector<Visit> path;
  std::vector<NodeProto> ordered;

  const auto visit = [&](std::string_view name) {
    if (name.empty()) return;
    const auto [entry, is_capture] = producers.emplace(name, kNoNode);
    if (is_capture) graph.captures.push_back(name);
    const size_t node = entry->second;
    if (node == kNoNode || marks[node] == Mark::Placed) return;
    require(marks[node] == Mark::Unseen, "the graph has a cycle through the tensor '", name, "'");
    marks[node] = Mark::OnPath;
    path.push_back({node, names_read_by(graph.nodes[node])});
  };
  for (const ValueInfoProto& output : graph.outputs) {
    visit(output.name);
    while (!path.empty()) {
      Visit& last = path.back();
      if (last.next < last.reads.size()) {
        visit(last.reads[last.next++]);
      } else {
        marks[last.node] = Mark::Placed;
        ordered.push_back(std::move(graph.nodes[last.node]));
        path.pop_back();
      }
    }
  }
  graph.nodes = std::move(ordered);
}

}  // namespace ferrule::onnx
