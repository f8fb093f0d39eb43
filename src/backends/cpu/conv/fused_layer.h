#pragma once

#include <optional>

#include "backends/cpu/conv/layer_forms.h"

namespace ferrule::cpu {

/// A node as a layer, with its weights and the elementwise nodes that are fused into it.
class FusedLayer {
 public:
  /// The draft has taken the node, and reads its input or has a layer that makes it. `input_scales` is as in a recipe.
  FusedLayer(const Node& node, Draft& draft, size_t input_scales = kAbsent);

  const Node& node() const { return node_; }
  std::shared_ptr<const Form> form_for(const Geometry& geometry) const;
  bool prefers_skew() const { return form_ && form_->layer->prefers_skew(); }
  const Epilogue& epilogue() const { return *epilogue_; }
  /// Whether it computes in float32 although the node's operands are of other types.
  bool needs_floats() const { return needs_floats_; }

  /// If the layer runs `alone`, a pointwise one sees all its pixels as one column.
  Geometry geometry(const Shape& input, const Shape& output, bool alone) const;
  double flops(const Geometry& geometry) const;

  /// If so, it packs into scratch memory.
  bool packs_in_each_run() const { return form_ && !form_->packed.memory && form_->layer->packed_bytes() > 0; }
  /// The scratch memory that `pack` takes. It leaves the packed weights at the start.
  int64_t packing_bytes() const;
  void pack(const Call& call, std::span<const Tensor> operands, int threads, std::byte* scratch) const;

  /// The position in a Call of the input's zero points, or kAbsent.
  size_t zero_points() const { return operands_[kInputZeroPoint]; }

 private:
  void compile_pool(const Pool& pool, Draft& draft);
  void compile_product(Draft& draft);
  void pack_at_load(const LayerChoice& choice, const LayerRecipe& recipe, Filters& filters, Draft& draft);
  int64_t output_channels() const;

  const Node& node_;
  std::optional<ProductKind> kind_;
  std::optional<Epilogue> epilogue_;
  /// The one that is made at the load, if any.
  std::shared_ptr<const Form> form_;
  /// Null unless the sizes decide.
  std::shared_ptr<const LayerForms> forms_;
  /// By channel, if they are constant but another operand makes it pack in each run.
  Tensor constant_weights_;
  size_t input_scales_;
  std::array<size_t, 5> operands_{kAbsent, kAbsent, kAbsent, kAbsent, kAbsent};
  bool needs_floats_ = false;
  /// Whether the node has one spatial axis that matters, and the layer takes it as y or as x.
  enum class Line : uint8_t { No, Down, Across } line_ = Line::No;
  bool keeps_channels_apart_ = false;
};

}  // namespace ferrule::cpu
