#include "runtime/compile/placement.h"

#include <algorithm>

#include "ferrule/ops/reshaping.h"
#include "graph/unsupported.h"
#include "runtime/compile/own_steps.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

class Placer {
 public:
  Placer(const Graph& graph, std::span<const Task::Kind> kinds, const Backends& backends)
      : graph_(graph),
        kinds_(kinds),
        backends_(backends),
        runtime_(backends.size()),
        backend_of_(kinds.size(), runtime_),
        fallbacks_(kinds.size()) {}

  Placement place() && {
    const std::vector<Node*> nodes = graph_.nodes();
    Unsupported unsupported;
    for (const Node* node : nodes) {
      if (!needs_backend(*node)) continue;
      backend_of_[node->id] = first_supporter(*node, 0, fallbacks_[node->id]);
      if (backend_of_[node->id] == runtime_) unsupported.add(node->name, node->op.name(), fallbacks_[node->id]);
    }
    unsupported.throw_if_any();
    std::vector<size_t> devices;
    for (size_t backend = 0; backend < runtime_; ++backend) {
      if (takes_views(backend)) devices.push_back(backend);
    }
    if (!devices.empty()) keep_indices_on_host(nodes);
    for (const Node* node : nodes) follow_producers(*node);
    std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) { follow_readers(*node); });

    // Nodes only ever move down the list, so this ends.
    for (;;) {
      std::vector<Subgraph> subgraphs = partition(graph_, backend_of_, devices);
      bool moved = false;
      for (const Subgraph& subgraph : subgraphs) moved |= pass_on_if_unwanted(subgraph);
      if (!moved) return {std::move(subgraphs), std::move(fallbacks_)};
    }
  }

 private:
  bool needs_backend(const Node& node) const { return kinds_[node.id] == Task::Kind::Compute && !is_own_step(node); }
  bool takes_views(size_t backend) const { return backend != runtime_ && backends_[backend]->takes_views(); }

  void add_reason(std::string& reasons, size_t backend, const std::string& reason) const {
    reasons += text(reasons.empty() ? "" : "; ", "back end ", backends_[backend]->name(), ": ", reason);
  }

  /// The first from position `next` on; the runtime's if there is none.
  size_t first_supporter(const Node& node, size_t next, std::string& reasons) const {
    for (; next < runtime_; ++next) {
      const std::string refusal = backends_[next]->refusal(node);
      if (refusal.empty()) break;
      add_reason(reasons, next, refusal);
    }
    return next;
  }

  /// Integers that come from the inputs alone and that the host needs, such as a decoder's positions, would cost a
  /// device a wait for next to no work.
  void keep_indices_on_host(const std::vector<Node*>& nodes) {
    std::vector<bool> needs_no_device(nodes.size());
    for (const Node* node : nodes) {
      const auto is_early = [&](const Value* x) { return !x || !x->producer || needs_no_device[x->producer->id]; };
      const bool is_light = !takes_views(backend_of_[node->id]) ||
                            (kind_of(node->op) == OpKind::Elementwise && !is_real(node->output()->type));
      needs_no_device[node->id] = node->as<ShapeOf>() || (is_light && std::ranges::all_of(node->inputs, is_early));
    }
    std::vector<bool> host_reads(nodes.size());
    std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) {
      size_t& backend = backend_of_[node->id];
      if (takes_views(backend) && needs_no_device[node->id] && host_reads[node->id]) {
        std::string reasons = fallbacks_[node->id];
        add_reason(reasons, backend, "the host needs these integers first");
        const size_t next = first_supporter(*node, backend + 1, reasons);
        if (next != runtime_) std::tie(backend, fallbacks_[node->id]) = std::pair(next, reasons);
      }
      // A view is wherever its readers are.
      if (backend == runtime_ ? !host_reads[node->id] : takes_views(backend)) return;
      for (const Value* input : node->inputs) {
        if (input && input->producer) host_reads[input->producer->id] = true;
      }
    });
  }

  /// Views and concatenations cost the runtime little, but a device's tensor would have to come to the host for them.
  /// So its back end is offered those that are next to its own nodes.
  void offer(const Node& node, size_t backend) {
    const bool moves_only = kinds_[node.id] == Task::Kind::View || kinds_[node.id] == Task::Kind::Concat;
    if (moves_only && backend_of_[node.id] == runtime_ && takes_views(backend) &&
        backends_[backend]->refusal(node).empty()) {
      backend_of_[node.id] = backend;
    }
  }

  void follow_producers(const Node& node) {
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      const Value* input = node.input(k);
      if (input && input->producer && !node.is_size_input(k)) offer(node, backend_of_[input->producer->id]);
    }
  }

  void follow_readers(const Node& node) {
    const auto reader = [&](Use use) {
      return use.node && !use.node->is_size_input(use.index) ? backend_of_[use.node->id] : runtime_;
    };
    const std::vector<Use>& uses = node.output()->uses;
    if (!uses.empty() && std::ranges::all_of(uses, [&](Use use) { return reader(use) == reader(uses[0]); })) {
      offer(node, reader(uses[0]));
    }
  }

  bool pass_on_if_unwanted(const Subgraph& subgraph) {
    if (subgraph.backend == runtime_) return false;
    const bool has_work = std::ranges::any_of(subgraph.nodes, [&](const Node* node) { return needs_backend(*node); });
    const std::string objection = has_work ? backends_[subgraph.backend]->objection(subgraph) : "";
    if (has_work && objection.empty()) return false;
    const auto is_stuck = [&](const Node* node) {
      std::string ignored;
      return needs_backend(*node) && first_supporter(*node, subgraph.backend + 1, ignored) == runtime_;
    };
    if (std::ranges::any_of(subgraph.nodes, is_stuck)) return false;
    for (const Node* node : subgraph.nodes) {
      backend_of_[node->id] = runtime_;
      if (!needs_backend(*node)) continue;
      add_reason(fallbacks_[node->id], subgraph.backend, objection);
      backend_of_[node->id] = first_supporter(*node, subgraph.backend + 1, fallbacks_[node->id]);
    }
    return true;
  }

  const Graph& graph_;
  std::span<const Task::Kind> kinds_;
  const Backends& backends_;
  size_t runtime_;
  std::vector<size_t> backend_of_;
  std::vector<std::string> fallbacks_;
};

}  // namespace

Placement place_nodes(const Graph& graph, std::span<const Task::Kind> kinds, const Backends& backends) {
  return Placer(graph, kinds, backends).place();
}

}  // namespace ferrule
