#pragma once

#include "backends/cpu/conv/choice.h"

namespace ferrule::cpu {

/// A layer with its packed weights, which it lacks if they come with each run.
struct Form {
  std::unique_ptr<const Layer> layer;
  WeightBlock packed;

  PackedWeights weights() const {
    return {packed.memory.get(), packed.end ? packed.end->load(std::memory_order_relaxed) : nullptr};
  }
};

/// The forms of a convolution whose sizes are free, such as the direct sum and Winograd's tiles. Each plan takes the
/// one that suits its sizes, which is packed on first use and lives as long as plans use it.
///
/// Floats are made from the usual form, which is packed at the load and always kept, since the file's weights are gone
/// by then. So a result depends on the sizes alone, and not on what has run before. Integers are small, and are made
/// from the file's, which stay.
class LayerForms {
 public:
  /// `usual` is null for integers.
  LayerForms(const Node& node, const LayerRecipe& recipe, LayerChoice choice, std::shared_ptr<const Form> usual,
             int threads);

  std::shared_ptr<const Form> for_sizes(const ImageSizes& output) const;
  /// Of the forms that have been packed since the load, and are in use.
  size_t later_bytes() const;

 private:
  std::shared_ptr<const Form> pack(const MakeLayer& make) const;

  const Node& node_;
  LayerRecipe recipe_;
  LayerChoice choice_;
  std::shared_ptr<const Form> usual_;
  int threads_;
  // A TableLock guards these: the usual form of integers, then the others. The latest is kept, for callers who make a
  // new session each time.
  mutable std::array<std::weak_ptr<const Form>, 3> in_use_;
  mutable std::shared_ptr<const Form> latest_;
};

}  // namespace ferrule::cpu
