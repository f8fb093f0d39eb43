#include "backends/cpu/draft.h"

#include "backends/cpu/weight_slabs.h"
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
  kernel.nodes.push_back(&node);
}

size_t Draft::read(const Value* value, Layout layout, bool may_overwrite) {
  if (!value) return kAbsent;
  kernel.inputs.push_back({value, layout, may_overwrite});
  return kernel.inputs.size() - 1;
}

const Node* Draft::free_reader(const Value* value) const {
  const Node* reader = value->sole_reader();
  return reader && fusion.is_free(reader) ? reader : nullptr;
}

WeightBlock Draft::allocate_weights(size_t bytes) {
  bytes = round_up(static_cast<int64_t>(bytes), kAlignment);
  spend_weight_bytes(bytes);
  kernel.weight_bytes += bytes;
  auto [memory, end] = WeightSlabs::take(bytes);
  return {std::move(memory), end};
}

}  // namespace ferrule::cpu
