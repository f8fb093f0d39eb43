#include "backends/cpu/draft.h"

#include <algorithm>

#include "base/budget.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace ferrule::cpu {
namespace {

using End = std::atomic<const std::byte*>;

/// What weights are being allocated from. It starts with the End of what is in use.
struct Slab {
  std::weak_ptr<std::byte> memory;
  size_t size = 0;
  size_t used = 0;
  End* end = nullptr;
};
thread_local Slab slab;

}  // namespace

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
  // Slabs grow, so that a small model takes little memory and a large one gets huge pages.
  constexpr size_t kFirstSlab = 64 << 10;
  constexpr size_t kLargestSlab = 32 << 20;
  bytes = round_up(static_cast<int64_t>(bytes), kAlignment);
  spend_weight_bytes(bytes);
  kernel.weight_bytes += bytes;
  std::shared_ptr<std::byte> memory = slab.memory.lock();
  if (!memory || slab.used + bytes > slab.size) {
    const size_t size = std::max(bytes + kAlignment, memory ? std::min(slab.size * 4, kLargestSlab) : kFirstSlab);
    memory = allocate(size);
    slab = {memory, size, kAlignment, new (memory.get()) End};
  }
  slab.used += bytes;
  slab.end->store(memory.get() + slab.used, std::memory_order_relaxed);
  return {{memory, memory.get() + slab.used - bytes}, slab.end};
}

}  // namespace ferrule::cpu
