#include "runtime/plan/plan_writer.h"

#include <algorithm>
#include <utility>

#include "tensor/types.h"

namespace ferrule {
namespace {

void count_arena_in_use(std::span<ArenaBlock* const> blocks, std::span<PlannedStep> steps) {
  // Each step first gets the change from the one before.
  for (const ArenaBlock* block : blocks) {
    steps[block->first_step].arena_in_use += block->bytes;
    if (block->last_step + 1 < steps.size()) steps[block->last_step + 1].arena_in_use -= block->bytes;
  }
  for (size_t k = 1; k < steps.size(); ++k) steps[k].arena_in_use += steps[k - 1].arena_in_use;
}

bool lie_alike(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && bit_width(a.data_type()) == bit_width(b.data_type()) &&
         (a.strides() == b.strides() || (a.is_contiguous() && b.is_contiguous()));
}

}  // namespace

size_t PlanWriter::add_block(size_t slot, size_t bytes) {
  blocks_.push_back({{bytes}, slot});
  return blocks_.size() - 1;
}

Place PlanWriter::slot(size_t index, const ElementType& type, const Shape& shape) {
  Tensor view = unbound_tensor(type, shape);
  return {add_block(index, view.byte_size()), std::move(view)};
}

Place PlanWriter::temporary(const ElementType& type, const Shape& shape) { return slot(Address::kArena, type, shape); }

void PlanWriter::add_address(size_t block, uintptr_t offset) {
  plan_.addresses.push_back({block, offset});
  if (block == Place::kConstant) return;
  Block& used = blocks_[block];
  used.last_step = plan_.steps.size();
  if (!std::exchange(used.used, true)) used.first_step = used.last_step;
}

bool PlanWriter::starts_temporary(const Place& place) const {
  return place.block != Place::kConstant && blocks_[place.block].slot == Address::kArena && place.view.offset() == 0;
}

void PlanWriter::offer_in_place_reuse(std::span<const Place* const> operands, const CompiledOp& compiled) {
  const Place& output = *operands[compiled.inputs.size()];
  if (!starts_temporary(output) || blocks_[output.block].used) return;
  for (size_t k = 0; k < compiled.inputs.size(); ++k) {
    const Place& input = *operands[k];
    const auto shares_block = [&](const Place* other) { return other->block == input.block; };
    if (compiled.inputs[k].may_overwrite && starts_temporary(input) && lie_alike(input.view, output.view) &&
        blocks_[input.block].bytes == blocks_[output.block].bytes &&
        std::count_if(operands.begin(), operands.end(), shares_block) == 1) {
      blocks_[output.block].reuses = input.block;
      return;
    }
  }
}

void PlanWriter::add(Step step, std::span<const Place* const> operands, size_t input_count, const Task* task,
                     bool is_copy) {
  if (!is_copy) offer_in_place_reuse(operands, task->compiled);
  const Tensor& result = operands[input_count]->view;
  size_t bytes = is_copy ? 0 : task->compiled.weight_bytes;
  for (const Place* place : operands) {
    const Tensor& view = place->view;
    const int64_t offset = view.offset() * bit_width(view.data_type()) / 8;
    add_address(place->block, reinterpret_cast<uintptr_t>(view.storage()) + offset);
    if (view.storage()) plan_.constants.push_back(view);
    // A constant that is larger than the result and not packed is a table, of which only some rows are read.
    bytes += view.storage() ? std::min(view.byte_size(), result.byte_size()) : view.byte_size();
  }
  add_address(step.scratch_bytes ? add_block(Address::kArena, step.scratch_bytes) : Place::kConstant, 0);
  plan_.most_operands = std::max(plan_.most_operands, operands.size() + 1);
  if (!is_copy && task->updates_input) plan_.undo_bytes += step.undo_bytes;
  const Denormals denormals = is_copy ? Denormals::Keep : task->compiled.denormals;
  plan_.steps.push_back({std::move(step), input_count, operands.size() - input_count, task, is_copy, result.data_type(),
                         result.shape(), bytes, denormals});
}

Plan PlanWriter::finish(std::vector<Shape> output_shapes) && {
  std::vector<Block*> temporaries;
  for (Block& block : blocks_) {
    if (block.slot == Address::kArena && block.used) temporaries.push_back(&block);
  }
  std::stable_sort(temporaries.begin(), temporaries.end(),
                   [](const Block* a, const Block* b) { return a->first_step < b->first_step; });

  // A result that overwrites its input stays in the cache lines that were just read.
  const auto owner = [&](Block& block) -> Block& {
    return block.reuses == Place::kConstant ? block : blocks_[block.reuses];
  };
  std::vector<ArenaBlock*> owners;
  for (Block* block : temporaries) {
    Block* previous = block->reuses == Place::kConstant ? nullptr : &owner(blocks_[block->reuses]);
    if (previous && previous->last_step == block->first_step) {
      previous->last_step = block->last_step;
      block->reuses = previous - blocks_.data();
    } else {
      block->reuses = Place::kConstant;
      owners.push_back(block);
    }
  }
  plan_.arena_bytes = lay_out_arena(owners);
  plan_.total_bytes = plan_.arena_bytes;
  for (const Block& block : blocks_) plan_.total_bytes += block.slot == Address::kArena ? 0 : block.bytes;
  count_arena_in_use(owners, plan_.steps);

  for (Address& address : plan_.addresses) {
    if (address.slot == Place::kConstant) {
      address.slot = Address::kAbsolute;
    } else {
      const Block& block = owner(blocks_[address.slot]);
      address = {block.slot, block.offset + address.offset};
    }
  }
  plan_.output_shapes = std::move(output_shapes);
  return std::move(plan_);
}

}  // namespace ferrule
