#include "claims.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "model_writer.h"

namespace ferrule::delegate {
namespace {

std::set<int> set_of(const litert::Array<int>* array) { return {items_of(array).begin(), items_of(array).end()}; }

std::pair<litert::Node*, litert::Registration*> node_at(litert::Context& context, int index) {
  std::pair<litert::Node*, litert::Registration*> node;
  check(context.get_node(&context, index, &node.first, &node.second), "show a node");
  return node;
}

/// An older runtime's struct ends sooner, so only the part that all have is read.
litert::Registration common_part_of(const litert::Registration* registration) {
  litert::Registration copy{};
  std::memcpy(&copy, registration, offsetof(litert::Registration, external));
  return copy;
}

/// A delegate is not told the runtime's release. But that keeps its nodes in one array, each followed by its
/// registration, which grew by a member in 2.13 and in 2.14. There must be two nodes.
int least_minor_release(litert::Context& context) {
  const auto start = reinterpret_cast<uintptr_t>(node_at(context, 0).second);
  const auto end = reinterpret_cast<uintptr_t>(node_at(context, 1).first);
  if (end <= start || end - start >= 2 * sizeof(litert::Registration)) return 0;
  if (end - start >= sizeof(litert::Registration)) return 14;
  return end - start >= offsetof(litert::Registration, in_place) ? 13 : 0;
}

}  // namespace

Claims::Claims(litert::Context& context, const Settings& settings) : context_(context), settings_(settings) {
  litert::Array<int>* plan = nullptr;
  check(context.get_execution_plan(&context, &plan), "list its nodes");
  for (const int index : items_of(plan)) {
    const auto [node, registration] = node_at(context, index);
    entries_.push_back({index, {*node, common_part_of(registration)}});
  }
  if (entries_.size() > 1) note_runtime();
  // A delegate is not told the graph's outputs, but they are those of a partition that has every node.
  for (const litert::Partition& whole : preview()) graph_outputs_.merge(set_of(whole.outputs));

  find_folding_nodes();
  for (Entry& entry : entries_) {
    if (const std::string reason = why_unwritable(context, entry.op); !reason.empty()) give_up(entry, reason);
  }
  while (!compile_partitions()) kernels_.clear();
}

std::vector<int> Claims::nodes() const {
  std::vector<int> indices;
  for (const Entry& entry : entries_) {
    if (entry.is_claimed) indices.push_back(entry.index);
  }
  return indices;
}

std::unique_ptr<Kernel> Claims::take_kernel(const litert::Partition& partition) {
  // The delegate's own node has been added by now, so even a graph of one has two.
  if (entries_.size() == 1) {
    note_runtime();
    kernels_.clear();
  }
  return compiled(partition);
}

void Claims::note_runtime() {
  const int release = least_minor_release(context_);
  for (Entry& entry : entries_) entry.op.minor_release = release;
}

std::unique_ptr<Kernel> Claims::compiled(const litert::Partition& partition) {
  const std::set<int> members = set_of(partition.nodes);
  if (auto kept = kernels_.extract(members)) return std::move(kept.mapped());
  return std::make_unique<Kernel>(context_, subgraph_of(members, outputs_of(partition)), settings_.load);
}

std::span<const litert::Partition> Claims::preview() const {
  litert::Partition* partitions = nullptr;
  int count = 0;
  check(context_.preview_partitions(&context_, make_array(nodes()).get(), &partitions, &count), "partition its nodes");
  return {partitions, static_cast<size_t>(count)};
}

bool Claims::compile_partitions() {
  bool all_compile = true;
  for (const litert::Partition& partition : preview()) {
    try {
      kernels_.emplace(set_of(partition.nodes), compiled(partition));
    } catch (const Error& error) {
      give_up_faults(set_of(partition.nodes), error.what());
      all_compile = false;
    }
  }
  return all_compile;
}

void Claims::give_up_faults(const std::set<int>& nodes, const std::string& reason) {
  const size_t earlier = refusals_.size();
  for (Entry& entry : entries_) {
    if (!nodes.contains(entry.index)) continue;
    try {
      const Kernel trial(context_, subgraph_of({entry.index}, {entry.op.outputs().begin(), entry.op.outputs().end()}),
                         settings_.load);
    } catch (const Error& error) {
      give_up(entry, error.what());
    }
  }
  if (refusals_.size() > earlier) return;
  // They fail only together.
  for (Entry& entry : entries_) {
    if (nodes.contains(entry.index)) give_up(entry, reason);
  }
}

void Claims::give_up(Entry& entry, const std::string& reason) {
  entry.is_claimed = false;
  const litert::Registration& kind = entry.op.registration;
  const std::string name =
      kind.custom_name ? kind.custom_name : "built-in operator " + std::to_string(kind.builtin_code);
  refusals_.push_back("node " + std::to_string(entry.index) + " (" + name + "): " + reason);
  if (entry.folds) find_folding_nodes();
}

void Claims::find_folding_nodes() {
  std::set<int> folded;
  const auto is_constant = [&](int tensor) {
    return tensor < 0 || context_.tensors[tensor].allocation == litert::Allocation::Constant || folded.contains(tensor);
  };
  for (Entry& entry : entries_) {
    entry.folds = entry.is_claimed && std::ranges::all_of(entry.op.inputs(), is_constant);
    if (entry.folds) folded.insert(entry.op.outputs().begin(), entry.op.outputs().end());
  }
}

std::vector<int> Claims::outputs_of(const litert::Partition& partition) const {
  std::set<int> unneeded;
  for (const Entry& entry : entries_) {
    if (entry.folds) unneeded.insert(entry.op.outputs().begin(), entry.op.outputs().end());
    if (entry.is_claimed) continue;
    for (const int tensor : entry.op.inputs()) unneeded.erase(tensor);
  }
  std::vector<int> outputs;
  for (const int tensor : items_of(partition.outputs)) {
    if (!unneeded.contains(tensor) || graph_outputs_.contains(tensor)) outputs.push_back(tensor);
  }
  return outputs;
}

Subgraph Claims::subgraph_of(const std::set<int>& nodes, std::vector<int> outputs) const {
  std::set<int> wanted(outputs.begin(), outputs.end());
  Subgraph subgraph{.outputs = std::move(outputs)};
  for (const Entry& entry : entries_ | std::views::reverse) {
    const auto is_wanted = [&](int tensor) { return wanted.contains(tensor); };
    const bool is_needed =
        entry.folds ? std::ranges::any_of(entry.op.outputs(), is_wanted) : nodes.contains(entry.index);
    if (!is_needed) continue;
    subgraph.operators.push_back(entry.op);
    for (const int tensor : entry.op.outputs()) wanted.erase(tensor);
    wanted.insert(entry.op.inputs().begin(), entry.op.inputs().end());
  }
  std::ranges::reverse(subgraph.operators);
  for (const int index : wanted) {
    if (index < 0 || context_.tensors[index].allocation == litert::Allocation::Constant) continue;
    (context_.tensors[index].is_variable ? subgraph.variables : subgraph.inputs).push_back(index);
  }
  return subgraph;
}

}  // namespace ferrule::delegate
