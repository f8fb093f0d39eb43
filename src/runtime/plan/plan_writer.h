#pragma once

#include "backends/arena_layout.h"
#include "runtime/plan/plan.h"

namespace ferrule {

/// A view of one of a plan's blocks of memory.
struct Place {
  static constexpr size_t kConstant = SIZE_MAX;
  size_t block = kConstant;
  /// Has storage only if it is a constant.
  Tensor view;

  explicit operator bool() const { return static_cast<bool>(view); }
  Place with(Tensor other) const { return {block, std::move(other)}; }
};

/// Collects steps and the memory that they use, and at the end turns that memory into addresses.
class PlanWriter {
 public:
  /// A dense tensor in one of the slots that each run binds.
  Place slot(size_t index, const ElementType& type, const Shape& shape);
  /// A dense tensor in the arena, from the first step that touches it to the last.
  Place temporary(const ElementType& type, const Shape& shape);

  /// `operands` are the inputs and then the outputs. `task` and `is_copy` are as for PlannedStep.
  void add(Step step, std::span<const Place* const> operands, size_t input_count, const Task* task, bool is_copy);

  Plan finish(std::vector<Shape> output_shapes) &&;

 private:
  struct Block : ArenaBlock {
    size_t slot = Address::kArena;
    bool used = false;
    /// The block whose memory this one takes over, or may take over if that is not used again.
    size_t reuses = Place::kConstant;
  };

  size_t add_block(size_t slot, size_t bytes);
  /// Until the end, the address of a block holds the block's index as its slot.
  void add_address(size_t block, uintptr_t offset);
  void offer_in_place_reuse(std::span<const Place* const> operands, const CompiledOp& compiled);
  bool starts_temporary(const Place& place) const;

  Plan plan_;
  std::vector<Block> blocks_;
};

}  // namespace ferrule
