#pragma once

#include "backends/cpu/conv/layers.h"

namespace ferrule::cpu {

/// A layer with its packed weights, which it lacks if they come with each run.
struct Form {
  std::unique_ptr<const Layer> layer;
  WeightBlock packed;

  PackedWeights weights() const {
    return {packed.memory.get(), packed.end ? packed.end->load(std::memory_order_relaxed) : nullptr};
  }
};

/// The forms of a 3 x 3 convolution whose sizes are free: the direct sum, and Winograd's two tiles. Each plan takes the
/// one that suits its sizes, which is packed on first use and lives as long as plans use it.
///
/// The file's weights are gone by then. Integers are small, and so a copy of them is kept. Floats are kept as tiles of
/// 2, which are never far from the best, and from which the other forms are made. So a result depends on the sizes
/// alone, and not on what has run before.
class LayerForms {
 public:
  LayerForms(const Node& node, const LayerRecipe& recipe, Draft& draft);

  std::shared_ptr<const Form> for_sizes(const ImageSizes& output) const;
  /// Of the forms that have been packed since the load, and are in use.
  size_t later_bytes() const;

 private:
  int tile_for(const ImageSizes& output) const;
  std::shared_ptr<const Form> pack(int tile) const;

  const Node& node_;
  LayerRecipe recipe_;
  int threads_;
  /// The tile that costs no more memory.
  int usual_tile_;
  std::vector<int> other_tiles_;
  std::shared_ptr<const Form> tiles_of_two_;
  // A TableLock guards these. The latest form is kept, for callers who make a new session each time.
  mutable std::array<std::weak_ptr<const Form>, 3> by_tile_;
  mutable std::shared_ptr<const Form> latest_;
};

}  // namespace ferrule::cpu
