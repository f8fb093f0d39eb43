#include "backends/cpu/draft.h"

#include "backends/weight_slabs.h"
#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/memory.h"

namespace ferrule::cpu {

Fusion::Fusion(const Kernels& kernels, const Subgraph& subgraph, const CompileOptions& options)
    : kernels(kernels), options(options), taken_(subgraph.nodes.size()) {
  for (const Node* node : subgraph.nodes) positions_.emplace(node, positions_.size());
}

bool Fusion::is_free(const Node* node) const {
  const auto found = positions_.find(node);
  return found != positions_.end() && !taken_[found->second];
}

void Draft::take(const Node& node) {
  fusion.take(&node);
  compiled.nodes.push_back(&node);
}

void Draft::take_over(const Node& node) {
  fusion.taken_over.insert(&node);
  compiled.nodes.insert(compiled.nodes.begin(), &node);
}

size_t Draft::read(const Value* value, Layout layout, bool may_overwrite) {
  if (!value) return kAbsent;
  compiled.inputs.push_back({value, layout, may_overwrite});
  return compiled.inputs.size() - 1;
}

const Node* Draft::free_reader(const Value* value) const {
  const Node* reader = value->sole_reader();
  return reader && fusion.is_free(reader) ? reader : nullptr;
}

WeightBlock Draft::allocate_weights(size_t bytes) {
  bytes = round_up(static_cast<int64_t>(bytes), kAlignment);
  spend_weight_bytes(bytes);
  compiled.weight_bytes += bytes;
  auto [memory, end] = fusion.options.slabs->take(bytes);
  return {std::move(memory), end};
}

}  // namespace ferrule::cpu
