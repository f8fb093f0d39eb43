#include "backends/cpu/conv/layer_forms.h"

#include "base/locks.h"

namespace ferrule::cpu {

LayerForms::LayerForms(const Node& node, const LayerRecipe& recipe, LayerChoice choice,
                       std::shared_ptr<const Form> usual, int threads)
    : node_(node), recipe_(recipe), choice_(std::move(choice)), usual_(std::move(usual)), threads_(threads) {
  recipe_.filters = nullptr;
}

std::shared_ptr<const Form> LayerForms::pack(const MakeLayer& make) const {
  const auto constant = [&](size_t k) { return node_.input(k) ? node_.input(k)->data : Tensor(); };
  const Tensor weights = usual_ ? usual_->layer->recover_weights(usual_->packed.memory.get()) : constant(kWeights);
  const Filters filters(recipe_.kind, weights, recipe_.shape.outputs, constant(kBias), constant(kWeightZeroPoint),
                        {threads_});
  LayerRecipe recipe = recipe_;
  recipe.filters = &filters;
  Form form{make(recipe)};
  const auto [memory, end] = WeightSlabs().take(form.layer->packed_bytes());
  form.packed = {memory, end};
  form.layer->pack(filters, memory.get());
  return std::make_shared<const Form>(std::move(form));
}

std::shared_ptr<const Form> LayerForms::for_sizes(const ImageSizes& output) const {
  const std::optional<size_t> other = choice_.choose_other(recipe_, output);
  if (!other && usual_) return usual_;
  std::weak_ptr<const Form>& known = in_use_[other ? *other + 1 : 0];
  std::shared_ptr<const Form> form;
  {
    const TableLock lock;
    form = known.lock();
  }
  if (!form) form = pack(other ? choice_.others[*other] : choice_.make);
  // The form that makes room is freed after the lock is released.
  std::shared_ptr<const Form> earlier = form;
  const TableLock lock;
  known = form;
  latest_.swap(earlier);
  return form;
}

size_t LayerForms::later_bytes() const {
  decltype(in_use_) forms;
  {
    const TableLock lock;
    forms = in_use_;
  }
  size_t bytes = 0;
  for (const auto& weak : forms) {
    if (const auto form = weak.lock()) bytes += form->layer->packed_bytes();
  }
  return bytes;
}

}  // namespace ferrule::cpu
