#include "backends/cpu/conv/layer_forms.h"

#include "backends/cpu/conv/choice.h"
#include "base/locks.h"

namespace ferrule::cpu {

LayerForms::LayerForms(const Node& node, const LayerRecipe& recipe, Draft& draft)
    : node_(node), recipe_(recipe), threads_(draft.fusion.options.threads), usual_tile_(recipe.kind.is_real() ? 2 : 0) {
  recipe_.filters = nullptr;
  for (const int tile : {4, 2, 0}) {
    if (tile != usual_tile_ && (tile == 0 || allows_winograd_tile(recipe, tile))) other_tiles_.push_back(tile);
  }
  const Tensor& weights = node.input(kWeights)->data;
  if (usual_tile_ == 0) {
    draft.compiled.weight_bytes += weights.byte_size();
    return;
  }
  Form form{make_winograd_layer(recipe, 2)};
  form.packed = draft.allocate_weights(form.layer->packed_bytes());
  form.layer->pack(*recipe.filters, form.packed.memory.get());
  tiles_of_two_ = std::make_shared<const Form>(std::move(form));
  draft.packed.push_back(weights);
}

int LayerForms::tile_for(const ImageSizes& output) const {
  // Another form takes memory of its own, so it has to save a fifth of the time.
  double least = 0.8 * winograd_cycles(recipe_, usual_tile_, output);
  int best = usual_tile_;
  for (const int tile : other_tiles_) {
    const double cycles = winograd_cycles(recipe_, tile, output);
    if (cycles >= least) continue;
    least = cycles;
    best = tile;
  }
  return best;
}

std::shared_ptr<const Form> LayerForms::pack(int tile) const {
  const auto constant = [&](size_t k) { return node_.input(k) ? node_.input(k)->data : Tensor(); };
  const Tensor weights =
      tiles_of_two_ ? recover_winograd_weights(recipe_, 2, tiles_of_two_->packed.memory.get()) : constant(kWeights);
  const Filters filters(recipe_.kind, weights, recipe_.shape.outputs, constant(kBias), constant(kWeightZeroPoint),
                        {threads_});
  LayerRecipe recipe = recipe_;
  recipe.filters = &filters;
  Form form{make_three_by_three(recipe, tile)};
  const auto [memory, end] = WeightSlabs().take(form.layer->packed_bytes());
  form.packed = {memory, end};
  form.layer->pack(filters, memory.get());
  return std::make_shared<const Form>(std::move(form));
}

std::shared_ptr<const Form> LayerForms::for_sizes(const ImageSizes& output) const {
  const int tile = tile_for(output);
  if (tile == 2 && tiles_of_two_) return tiles_of_two_;
  std::shared_ptr<const Form> form;
  {
    const TableLock lock;
    form = by_tile_[tile / 2].lock();
  }
  if (!form) form = pack(tile);
  // The form that makes room is freed after the lock is released.
  std::shared_ptr<const Form> earlier = form;
  const TableLock lock;
  by_tile_[tile / 2] = form;
  latest_.swap(earlier);
  return form;
}

size_t LayerForms::later_bytes() const {
  decltype(by_tile_) forms;
  {
    const TableLock lock;
    forms = by_tile_;
  }
  size_t bytes = 0;
  for (const auto& weak : forms) {
    if (const auto form = weak.lock()) bytes += form->layer->packed_bytes();
  }
  return bytes;
}

}  // namespace ferrule::cpu
