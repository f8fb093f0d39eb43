#include "plan_memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ferrule::opencl {
namespace {

constexpr int64_t kAlignment = 64;

/// By a block's index. None for a block that no launch uses, such as an input that only gives sizes.
std::vector<std::optional<backend::Lifetime>> lifetimes_of(std::span<const Block> blocks,
                                                           std::span<const Launch> launches) {
  std::vector<std::optional<backend::Lifetime>> lifetimes(blocks.size());
  for (size_t step = 0; step < launches.size(); ++step) {
    for (const Argument& argument : launches[step].arguments) {
      const auto* pointer = std::get_if<Pointer>(&argument);
      if (!pointer) continue;
      auto& lifetime = lifetimes[pointer->block];
      lifetime = {blocks[pointer->block].bytes, lifetime ? lifetime->first_step : step, step};
    }
  }
  return lifetimes;
}

}  // namespace

PlanMemory::PlanMemory(DeviceContext& context, std::vector<Block> blocks, std::span<const Launch> launches,
                       size_t inputs)
    : context_(context), blocks_(std::move(blocks)), inputs_(inputs) {
  const auto lifetimes = lifetimes_of(blocks_, launches);
  std::vector<backend::Lifetime> in_arena;
  for (size_t k = 0; k < blocks_.size(); ++k) {
    locations_.push_back({blocks_[k].constant.get(), 0, blocks_[k].bytes});
    const auto& lifetime = lifetimes[k];
    if (!lifetime || blocks_[k].constant) continue;
    if (!context.settings.arena) {
      own_buffers_[k] = context.device.allocate(blocks_[k].bytes);
      locations_[k].buffer = own_buffers_[k].get();
    }
    if (is_port(k)) {
      ports_.push_back(k);
    } else if (context.settings.arena) {
      temporaries_.push_back({k});
      in_arena.push_back(*lifetime);
    }
  }
  std::ranges::stable_sort(ports_, {}, [&](size_t block) {
    return blocks_[block].holds_faults ? 1 : blocks_[block].port < inputs_ ? 0 : 2;
  });
  const backend::Arena arena = backend::lay_out(in_arena);
  for (size_t k = 0; k < temporaries_.size(); ++k) temporaries_[k].offset = arena.offsets[k];
  arena_bytes_ = arena.bytes;
  const std::lock_guard lock(context.workspace.mutex);
  context.workspace.reserve(arena_bytes_, 0);
}

backend::Memory PlanMemory::memory_of(size_t block, const backend::Call& call) const {
  const std::optional<size_t> port = blocks_[block].port;
  return !port ? backend::Memory() : *port < inputs_ ? call.inputs[*port] : call.outputs[*port - inputs_];
}

void PlanMemory::lay_out_transfers(const backend::Call& call) {
  handles_.clear();
  sent_.clear();
  fetched_.clear();
  sent_end_ = transfer_bytes_ = 0;
  for (const size_t block : ports_) {
    const Block& port = blocks_[block];
    const bool is_input = port.port && *port.port < inputs_;
    if (const auto buffer = static_cast<cl_mem>(handles_.emplace_back(memory_of(block, call).device))) {
      context_.device.check_buffer(buffer, port.bytes, !is_input);
      locations_[block] = {buffer, 0, port.bytes};
      continue;
    }
    const Slot slot{block, transfer_bytes_};
    transfer_bytes_ += round_up(static_cast<int64_t>(port.bytes), kAlignment);
    if (!is_input) fetched_.push_back(slot);
    if (is_input || port.holds_faults) {
      sent_.push_back(slot);
      sent_end_ = transfer_bytes_;
    }
  }
}

PlanMemory::Change PlanMemory::place(const backend::Call& call) {
  Workspace& workspace = context_.workspace;
  // A caller may have freed a buffer of its own, and got the same handle for another.
  const auto is_as_before = [&](size_t block, const void* before) {
    const void* handle = memory_of(block, call).device;
    return handle == before && (!handle || workspace.is_state(handle));
  };
  workspace.reserve(arena_bytes_, transfer_bytes_);
  if (generation_ == workspace.generation() && std::ranges::equal(ports_, handles_, is_as_before)) return Change::None;

  const std::optional<uint64_t> before = std::exchange(generation_, std::nullopt);
  lay_out_transfers(call);
  workspace.reserve(arena_bytes_, transfer_bytes_);
  const auto settle = [&](const std::vector<Slot>& slots, cl_mem shared) {
    for (const auto& [block, offset] : slots) {
      locations_[block] = own_buffers_.contains(block) ? Location{own_buffers_[block].get(), 0, blocks_[block].bytes}
                                                       : Location{shared, offset, blocks_[block].bytes};
    }
  };
  settle(temporaries_, workspace.arena());
  settle(sent_, workspace.transfer_buffer());
  settle(fetched_, workspace.transfer_buffer());
  generation_ = workspace.generation();
  return before == generation_ ? Change::Ports : Change::All;
}

size_t PlanMemory::bytes_of(const std::vector<Slot>& slots) const {
  size_t bytes = 0;
  for (const Slot& slot : slots) bytes += blocks_[slot.block].bytes;
  return bytes;
}

void PlanMemory::copy_own_buffers(const std::vector<Slot>& slots, bool inwards, cl_command_queue queue) const {
  if (own_buffers_.empty()) return;
  for (const auto& [block, offset] : slots) {
    Location from{context_.workspace.transfer_buffer(), offset};
    Location to = locations_[block];
    if (!inwards) std::swap(from, to);
    check(clEnqueueCopyBuffer(queue, from.buffer, to.buffer, from.offset, to.offset, blocks_[block].bytes, 0, nullptr,
                              nullptr),
          "copy a tensor");
  }
}

Event PlanMemory::send(const backend::Call& call, cl_command_queue queue, bool timed) const {
  for (const auto& [block, offset] : sent_) {
    std::byte* slot = context_.workspace.host_side() + offset;
    if (blocks_[block].holds_faults) {
      std::memset(slot, 0, blocks_[block].bytes);
    } else {
      std::memcpy(slot, memory_of(block, call).host, blocks_[block].bytes);
    }
  }
  Event event = context_.workspace.send(queue, sent_end_, timed);
  copy_own_buffers(sent_, true, queue);
  return event;
}

Event PlanMemory::fetch(cl_command_queue queue, bool timed) const {
  copy_own_buffers(fetched_, false, queue);
  const size_t begin = fetched_.empty() ? transfer_bytes_ : fetched_.front().offset;
  return context_.workspace.fetch(queue, begin, transfer_bytes_ - begin, timed);
}

void PlanMemory::deliver(const backend::Call& call) const {
  for (const auto& [block, offset] : fetched_) {
    const std::byte* slot = context_.workspace.host_side() + offset;
    if (!blocks_[block].holds_faults) {
      std::memcpy(memory_of(block, call).host, slot, blocks_[block].bytes);
      continue;
    }
    const auto* faults = reinterpret_cast<const int32_t*>(slot);
    if (faults[kRowsDoNotFit]) fail("the new rows do not fit the cache, from the place where they are to start");
    if (faults[kCacheOverflowed] && call.cache_overflowed) *call.cache_overflowed = true;
  }
}

}  // namespace ferrule::opencl
