#include "backends/cpu/draft.h"

#include "backends/reference/reference_backend.h"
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

void Draft::write(const Value* value, Layout layout) {
  compiled.outputs.push_back({value, layout});
  if (layout == Layout::Planes) fusion.in_planes.insert(value);
}

void Draft::note_slow_path(const std::string& reason) {
  if (compiled.slow_path.empty()) compiled.slow_path = reason;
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

void fall_back_unless_axes_are_short(Draft& draft) {
  const auto are_short = [](const Planning& planning) {
    return std::ranges::all_of(planning.inputs, [](const Tensor& input) {
      return std::ranges::all_of(input.shape(), [](int64_t size) { return size <= INT32_MAX; });
    });
  };
  fall_back_unless(draft.compiled, are_short, "cpu: an axis is too long for its tables");
}

}  // namespace ferrule::cpu
