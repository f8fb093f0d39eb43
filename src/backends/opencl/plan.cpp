#include "plan.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "dispatch.h"

namespace ferrule::opencl {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// Waits for a queue when a run ends in an error, since its commands may still use the caller's memory.
struct Drain {
  cl_command_queue queue;
  ~Drain() {
    if (queue) clFinish(queue);
  }
};

/// The copies of one run in one direction.
struct Traffic {
  backend::Step step;
  std::vector<Event> events;
};

class DevicePlan final : public backend::Plan {
 public:
  DevicePlan(DeviceContext& context, CommandList commands, size_t inputs)
      : context_(context),
        blocks_(std::move(commands.blocks)),
        inputs_(inputs),
        maps_transfer_buffer_(context.device.traits().shares_memory && context.settings.arena),
        needs_tuning_(context.tune) {
    for (Launch& launch : commands.launches)
      dispatches_.emplace_back(std::move(launch), context.device, context.programs);
    lay_out();
    const std::lock_guard lock(context.workspace.mutex);
    context.workspace.reserve(arena_bytes_, transfer_buffer_bytes_);
  }

  void run(const backend::Call& call) override {
    const std::lock_guard lock(context_.workspace.mutex);
    const Clock::time_point start = Clock::now();
    bind(call);
    const bool timed = call.profile || needs_tuning_;
    const Device& device = context_.device;
    // The caller may have work in the usual queue that makes the inputs.
    if (timed) check(clFinish(device.queue()), "finish its work");
    const cl_command_queue queue = timed ? device.timing_queue() : device.queue();
    Drain drain{queue};

    Traffic up{{.label = "Upload"}};
    Traffic down{{.label = "Download"}};
    transfer(call, true, queue, up);
    if (maps_transfer_buffer_) context_.workspace.unmap_transfer_buffer(queue);
    const std::vector<Event> events = enqueue_kernels(queue, timed);
    if (maps_transfer_buffer_) {
      context_.workspace.map_transfer_buffer(queue);
    } else {
      transfer(call, false, queue, down);
    }
    check(clFinish(std::exchange(drain.queue, nullptr)), "run the kernels");
    if (maps_transfer_buffer_) transfer(call, false, queue, down);
    if (call.profile) report(up, events, down, seconds_since(start), *call.profile);
  }

 private:
  void lay_out() {
    std::vector<std::optional<backend::Lifetime>> lifetimes(blocks_.size());
    for (size_t step = 0; step < dispatches_.size(); ++step) {
      for (const Argument& argument : dispatches_[step].launch().arguments) {
        const auto* pointer = std::get_if<Pointer>(&argument);
        if (!pointer) continue;
        auto& lifetime = lifetimes[pointer->block];
        lifetime = {blocks_[pointer->block].bytes, lifetime ? lifetime->first_step : step, step};
      }
    }
    // An input that only gives sizes is in no launch, and so is never uploaded.
    std::vector<backend::Lifetime> in_arena;
    std::vector<backend::Lifetime> in_transfer_buffer;
    for (size_t k = 0; k < blocks_.size(); ++k) {
      block_bytes_.push_back(blocks_[k].bytes);
      const auto& lifetime = lifetimes[k];
      if (!lifetime || blocks_[k].constant) continue;
      if (!context_.settings.arena) own_buffers_[k] = context_.device.allocate(lifetime->bytes);
      (blocks_[k].port ? ports_ : temporaries_).push_back(k);
      if (blocks_[k].port) {
        in_transfer_buffer.push_back({lifetime->bytes});
      } else {
        in_arena.push_back(*lifetime);
      }
    }
    offsets_.resize(blocks_.size());
    if (!context_.settings.arena) return;
    const auto place = [&](const std::vector<size_t>& blocks, const std::vector<backend::Lifetime>& spans) {
      const auto [bytes, offsets] = backend::lay_out(spans);
      for (size_t k = 0; k < blocks.size(); ++k) offsets_[blocks[k]] = offsets[k];
      return bytes;
    };
    arena_bytes_ = place(temporaries_, in_arena);
    transfer_buffer_bytes_ = place(ports_, in_transfer_buffer);
  }

  const backend::Memory& memory_of(size_t block, const backend::Call& call) const {
    const size_t port = blocks_[block].port.value_or(0);
    return port < inputs_ ? call.inputs[port] : call.outputs[port - inputs_];
  }

  Location location_of(size_t block, const backend::Call& call) const {
    if (blocks_[block].constant) return {blocks_[block].constant.get()};
    if (void* handle = blocks_[block].port ? memory_of(block, call).device : nullptr) {
      context_.device.check_buffer(static_cast<cl_mem>(handle), blocks_[block].bytes, blocks_[block].port >= inputs_);
      return {static_cast<cl_mem>(handle)};
    }
    if (own_buffers_.contains(block)) return {own_buffers_.at(block).get()};
    return {blocks_[block].port ? context_.workspace.transfer_buffer() : context_.workspace.arena(), offsets_[block]};
  }

  /// Arguments are set again only if the workspace has grown, or for the caller's buffers, which may be others now.
  void bind(const backend::Call& call) {
    Workspace& workspace = context_.workspace;
    workspace.reserve(arena_bytes_, transfer_buffer_bytes_);
    const bool uses_callers = std::ranges::any_of(ports_, [&](size_t block) { return memory_of(block, call).device; });
    const bool is_bound = bound_generation_ == workspace.generation();
    if (is_bound && !uses_callers && !used_callers_) return;

    bound_generation_.reset();
    locations_.clear();
    for (size_t block = 0; block < blocks_.size(); ++block) locations_.push_back(location_of(block, call));
    const auto is_port = [&](const Argument& argument) {
      const auto* pointer = std::get_if<Pointer>(&argument);
      return pointer && blocks_[pointer->block].port;
    };
    for (Dispatch& dispatch : dispatches_) {
      if (!is_bound || std::ranges::any_of(dispatch.launch().arguments, is_port))
        dispatch.bind(locations_, block_bytes_);
    }
    bound_generation_ = workspace.generation();
    used_callers_ = uses_callers;
  }

  /// Copies through the mapped transfer buffer at once, or else adds the copies to the queue.
  void transfer(const backend::Call& call, bool upwards, cl_command_queue queue, Traffic& traffic) const {
    const Clock::time_point start = Clock::now();
    for (const size_t block : ports_) {
      const auto [host, device] = memory_of(block, call);
      if (device || (blocks_[block].port < inputs_) != upwards) continue;
      const auto [buffer, offset] = locations_[block];
      const size_t bytes = blocks_[block].bytes;
      traffic.step.bytes += bytes;
      if (maps_transfer_buffer_) {
        std::byte* mapped = context_.workspace.mapped_transfer_buffer() + offset;
        if (upwards) {
          std::memcpy(mapped, host, bytes);
        } else {
          std::memcpy(host, mapped, bytes);
        }
        continue;
      }
      cl_event event = nullptr;
      cl_event* wanted = call.profile ? &event : nullptr;
      check(upwards ? clEnqueueWriteBuffer(queue, buffer, CL_FALSE, offset, bytes, host, 0, nullptr, wanted)
                    : clEnqueueReadBuffer(queue, buffer, CL_FALSE, offset, bytes, host, 0, nullptr, wanted),
            "copy a tensor");
      if (event) traffic.events.emplace_back(event);
    }
    if (maps_transfer_buffer_) traffic.step.seconds = seconds_since(start);
  }

  std::vector<Event> enqueue_kernels(cl_command_queue queue, bool timed) {
    // Most drivers start only at a flush, so without any the device would idle while the rest is added.
    constexpr size_t kLaunchesPerFlush = 16;
    std::vector<Event> events;
    for (size_t k = 0; k < dispatches_.size(); ++k) {
      if (needs_tuning_) {
        dispatches_[k].tune(queue, context_.programs);
        context_.tune(k + 1, dispatches_.size());
      }
      if (Event event = dispatches_[k].enqueue(queue, timed)) events.push_back(std::move(event));
      if ((k + 1) % kLaunchesPerFlush == 0) check(clFlush(queue), "start the kernels");
    }
    needs_tuning_ = false;
    return events;
  }

  void report(const Traffic& up, const std::vector<Event>& events, const Traffic& down, double total,
              std::vector<backend::Step>& profile) const {
    const auto add = [&](backend::Step step, std::span<const Event> commands) {
      for (const Event& event : commands) step.seconds += seconds_of(event);
      total -= step.seconds;
      profile.push_back(std::move(step));
    };
    add(up.step, up.events);
    for (size_t k = 0; k < dispatches_.size(); ++k) add(dispatches_[k].launch().step, {&events[k], 1});
    add(down.step, down.events);
    profile.push_back({.label = "Launching and waiting", .seconds = std::max(total, 0.0)});
  }

  DeviceContext& context_;
  std::vector<Block> blocks_;
  size_t inputs_;
  bool maps_transfer_buffer_;
  bool needs_tuning_;
  std::vector<Dispatch> dispatches_;

  /// The blocks that launches use, apart from constants.
  std::vector<size_t> ports_;
  std::vector<size_t> temporaries_;
  size_t arena_bytes_ = 0;
  size_t transfer_buffer_bytes_ = 0;
  /// The next four go by a block's index.
  std::vector<size_t> block_bytes_;
  std::vector<size_t> offsets_;
  std::map<size_t, Buffer> own_buffers_;
  std::vector<Location> locations_;
  std::optional<uint64_t> bound_generation_;
  bool used_callers_ = false;
};

}  // namespace

std::unique_ptr<backend::Plan> make_plan(DeviceContext& context, CommandList commands, size_t inputs) {
  return std::make_unique<DevicePlan>(context, std::move(commands), inputs);
}

}  // namespace ferrule::opencl
