#include "partition/partition.h"

#include <algorithm>
#include <functional>
#include <queue>

namespace ferrule {
namespace {

using ReadyNodes = std::priority_queue<size_t, std::vector<size_t>, std::greater<>>;

std::vector<Subgraph> select_subgraphs(const Graph& graph, std::span<const size_t> backend_of,
                                       std::span<const size_t> devices) {
  const std::vector<Node*> nodes = graph.nodes();
  if (nodes.empty()) return {};
  std::vector<ReadyNodes> ready(*std::max_element(backend_of.begin(), backend_of.end()) + 1);
  std::vector<size_t> awaited(nodes.size());
  for (const Node* node : nodes) {
    for (const Value* input : node->inputs) awaited[node->id] += input && input->producer ? 1 : 0;
    if (awaited[node->id] == 0) ready[backend_of[node->id]].push(node->id);
  }

  const auto turn_of = [&](const ReadyNodes& own) {
    return std::pair(std::ranges::count(devices, static_cast<size_t>(&own - ready.data())), own.top());
  };
  const auto starts_earlier = [&](const ReadyNodes& a, const ReadyNodes& b) {
    return !a.empty() && (b.empty() || turn_of(a) < turn_of(b));
  };
  std::vector<Subgraph> subgraphs;
  for (;;) {
    const auto current = std::min_element(ready.begin(), ready.end(), starts_earlier);
    if (current->empty()) return subgraphs;
    Subgraph& subgraph = subgraphs.emplace_back();
    subgraph.backend = current - ready.begin();
    while (!current->empty()) {
      const Node* node = subgraph.nodes.emplace_back(nodes[current->top()]);
      current->pop();
      for (const Value* output : node->outputs) {
        for (const Use& use : output->uses) {
          if (use.node && --awaited[use.node->id] == 0) ready[backend_of[use.node->id]].push(use.node->id);
        }
      }
    }
  }
}

void find_boundaries(const Graph& graph, std::vector<Subgraph>& subgraphs) {
  std::vector<const Subgraph*> home(graph.node_count());
  for (const Subgraph& subgraph : subgraphs) {
    for (const Node* node : subgraph.nodes) home[node->id] = &subgraph;
  }
  std::vector<const Subgraph*> last_reader(graph.value_count());
  for (Subgraph& subgraph : subgraphs) {
    const auto outside = [&](const Node* node) { return !node || home[node->id] != &subgraph; };
    for (const Node* node : subgraph.nodes) {
      for (const Value* input : node->inputs) {
        if (!input || !outside(input->producer) || last_reader[input->id] == &subgraph) continue;
        last_reader[input->id] = &subgraph;
        subgraph.inputs.push_back(input);
      }
      for (const Value* output : node->outputs) {
        if (std::any_of(output->uses.begin(), output->uses.end(), [&](Use use) { return outside(use.node); })) {
          subgraph.outputs.push_back(output);
        }
      }
    }
  }
}

}  // namespace

std::vector<Subgraph> partition(const Graph& graph, std::span<const size_t> backend_of,
                                std::span<const size_t> devices) {
  std::vector<Subgraph> subgraphs = select_subgraphs(graph, backend_of, devices);
  find_boundaries(graph, subgraphs);
  return subgraphs;
}

}  // namespace ferrule
