#pragma once

#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/work.h"

namespace ferrule::cpu {

/// The elementwise nodes that follow a layer or a product, fused into it. A residual sum and a clamp are done on the
/// kernel's registers, and the rest on each block of results just after it is written, while it is still in the cache.
class Epilogue {
 public:
  struct Abilities {
    bool adds;
    bool clamps;
  };

  /// Takes what it can of the nodes that follow `value`.
  Epilogue(const Value* value, Abilities abilities, Draft& draft);

  /// Fuses nothing, and gives floats whatever the type of `value`.
  explicit Epilogue(const Value* value);

  /// What the last fused node makes. Its elements are as wide as those of the layer's own result.
  const Value* result() const { return result_; }
  const OutputStage& output_stage() const { return output_stage_; }
  /// The position in a Call of the residual, or kAbsent.
  size_t addend() const { return addend_; }
  double cycles_per_element() const { return chain_.cycles_per_element(); }

  /// An epilogue whose operands have their strides. Rows count through all but the result's last axis.
  class Planned {
   public:
    Planned(const Epilogue& epilogue, const Planning& planning);

    /// Null data if there is no residual.
    Source addend(const Call& call, int64_t row, int64_t column) const;
    /// Finishes a block, whose first element is `out.data`.
    void apply(const Call& call, Target out, Range rows, Range columns) const;
    bool has_chain() const { return !epilogue_->chain_.empty(); }

   private:
    const Epilogue* epilogue_;
    int64_t addend_stride_ = 0;
    int64_t addend_size_ = 0;
    std::array<int64_t, Chain::kMostInputs> strides_;
  };

 private:
  struct ChainInput {
    /// kAbsent for the block itself.
    size_t position;
    bool varies_by_row;
    /// 0 if one element serves a whole row.
    int64_t column_stride;
  };

  const Value* result_;
  OutputStage output_stage_;
  size_t addend_ = kAbsent;
  Chain chain_;
  std::vector<ChainInput> chain_inputs_;
};

}  // namespace ferrule::cpu
