#pragma once

#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "backends/backend.h"
#include "backends/cpu/kernels/kernels.h"

namespace ferrule::cpu {

/// Which nodes of a subgraph no compiled op has taken yet.
class Fusion {
 public:
  Fusion(const Kernels& kernels, const Subgraph& subgraph, const CompileOptions& options);

  bool contains(const Node* node) const { return positions_.contains(node); }
  bool is_free(const Node* node) const;
  void take(const Node* node) { taken_[position(node)] = true; }
  /// In running order.
  size_t position(const Node* node) const { return positions_.at(node); }

  const Kernels& kernels;
  const CompileOptions options;
  /// Those whose own compiled ops are not needed after all.
  std::unordered_set<const Node*> taken_over;
  /// The values that compiled ops write with the layout `Planes`.
  std::unordered_set<const Value*> in_planes;

 private:
  std::unordered_map<const Node*, size_t> positions_;
  std::vector<bool> taken_;
};

/// Memory for packed weights.
struct WeightBlock {
  std::shared_ptr<std::byte> memory;
  /// Where the blocks that adjoin it end. That moves on as more are added.
  const std::atomic<const std::byte*>* end = nullptr;
};

/// A compiled op that is being put together.
class Draft {
 public:
  explicit Draft(Fusion& fusion) : kernels(fusion.kernels), fusion(fusion) {}

  /// Nodes are taken in running order.
  void take(const Node& node);
  /// Takes an earlier node that has been compiled by itself.
  void take_over(const Node& node);
  /// Adds an input, and returns its position in a Call. A null value gives kAbsent.
  size_t read(const Value* value, Layout layout = Layout::Dense, bool may_overwrite = false);
  void write(const Value* value, Layout layout = Layout::Dense);
  /// For CompiledOp::slow_path. The first reason stands.
  void note_slow_path(const std::string& reason);
  /// The node that alone reads `value`, if this compiled op could take it.
  const Node* free_reader(const Value* value) const;

  /// Successive calls mostly give adjoining blocks, so that what a compiled op prefetches past the end of its weights
  /// is the next compiled op's.
  WeightBlock allocate_weights(size_t bytes);

  const Kernels& kernels;
  Fusion& fusion;
  CompiledOp compiled;
  /// The constants that the compiled op has its own copy of.
  std::vector<Tensor> packed;
  /// If not, the plain evaluation takes the sizes at which an input has no elements.
  bool takes_empty_inputs = false;
};

/// For a finished draft whose kernels count positions in 32 bits: leaves inputs with longer axes to the reference.
void fall_back_unless_axes_are_short(Draft& draft);

inline constexpr size_t kAbsent = -1;

/// Null for kAbsent.
template <class T = std::byte>
const T* optional_input(const Call& call, size_t index) {
  return index == kAbsent ? nullptr : call.input<T>(index);
}

}  // namespace ferrule::cpu
