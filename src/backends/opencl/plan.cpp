#include "plan.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "plan_memory.h"
#include "tuning.h"

namespace ferrule::opencl {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// Waits for a queue when a run ends in an error, since its commands may still use the workspace.
struct Drain {
  cl_command_queue queue;
  ~Drain() {
    if (queue) clFinish(queue);
  }
};

/// What a profiled run has measured.
struct Timeline {
  Clock::time_point start = Clock::now();
  double sending = 0;
  double delivering = 0;
  Event upload;
  std::vector<std::vector<Event>> launches;
  Event download;
};

class DevicePlan final : public backend::Plan {
 public:
  DevicePlan(DeviceContext& context, CommandList commands, size_t inputs)
      : context_(context), memory_(context, std::move(commands.blocks), commands.launches, inputs) {
    if (context.tune) {
      untuned_ = std::move(commands.launches);
    } else {
      for (const Launch& launch : commands.launches)
        dispatches_.push_back(choose(launch, context.device, context.programs));
    }
  }

  void run(const backend::Call& call) override {
    const std::lock_guard lock(context_.workspace.mutex);
    Timeline timeline;
    bind(call);
    const bool timed = call.profile || !untuned_.empty();
    const Device& device = context_.device;
    // The caller may have work in the usual queue that makes the inputs.
    if (timed) check(clFinish(device.queue()), "finish its work");
    const cl_command_queue queue = timed ? device.timing_queue() : device.queue();
    Drain drain{queue};

    const Clock::time_point sending = Clock::now();
    timeline.upload = memory_.send(call, queue, timed);
    timeline.sending = seconds_since(sending);
    if (!untuned_.empty()) tune_all();
    if (timed || !enqueue_recorded()) enqueue_each(queue, timed ? &timeline : nullptr);
    timeline.download = memory_.fetch(queue, timed);
    check(clFinish(std::exchange(drain.queue, nullptr)), "run the kernels");
    const Clock::time_point delivering = Clock::now();
    memory_.deliver(call);
    timeline.delivering = seconds_since(delivering);
    if (call.profile) report(timeline, *call.profile);
  }

 private:
  /// Arguments are set again only for blocks that may have moved.
  void bind(const backend::Call& call) {
    using enum PlanMemory::Change;
    const bool was_bound = std::exchange(is_bound_, false);
    const PlanMemory::Change moved = memory_.place(call);
    const PlanMemory::Change change = was_bound ? moved : All;
    const auto is_port = [&](const Argument& argument) {
      const auto* pointer = std::get_if<Pointer>(&argument);
      return pointer && memory_.is_port(pointer->block);
    };
    if (change != None) {
      recorded_.reset();
      runs_as_bound_ = 0;
      for (Dispatch& dispatch : dispatches_) {
        if (change == All || std::ranges::any_of(dispatch.launch().arguments, is_port))
          dispatch.bind(memory_.locations());
      }
    }
    is_bound_ = true;
  }

  /// Each launch is tuned on the results of those before it.
  void tune_all() {
    dispatches_.clear();
    for (const Launch& launch : untuned_) {
      tune(launch, memory_.locations(), context_.device, context_.programs);
      Dispatch& dispatch = dispatches_.emplace_back(choose(launch, context_.device, context_.programs));
      dispatch.bind(memory_.locations());
      dispatch.enqueue(context_.device.timing_queue(), false);
      context_.tune(dispatches_.size(), untuned_.size());
    }
    untuned_.clear();
  }

  /// Recording costs more than a run's launches, so it waits for a second run with the same arguments.
  bool enqueue_recorded() {
    if (++runs_as_bound_ == 2 && context_.settings.command_buffers) {
      std::vector<NdRange> ranges;
      for (const Dispatch& dispatch : dispatches_) std::ranges::copy(dispatch.ranges(), std::back_inserter(ranges));
      recorded_ = CommandBuffer::record(context_.device, ranges);
    }
    return recorded_ && recorded_->enqueue();
  }

  void enqueue_each(cl_command_queue queue, Timeline* timeline) const {
    // Most drivers start only at a flush, so without any the device would idle while the rest is added.
    constexpr size_t kLaunchesPerFlush = 16;
    for (size_t k = 0; k < dispatches_.size(); ++k) {
      std::vector<Event> events = dispatches_[k].enqueue(queue, timeline != nullptr);
      if (timeline) timeline->launches.push_back(std::move(events));
      if ((k + 1) % kLaunchesPerFlush == 0) check(clFlush(queue), "start the kernels");
    }
  }

  void report(const Timeline& timeline, std::vector<backend::Step>& profile) const {
    double rest = seconds_since(timeline.start);
    const auto add = [&](backend::Step step, std::span<const Event> events) {
      step.seconds += seconds_of(events);
      rest -= step.seconds;
      profile.push_back(std::move(step));
    };
    add({.label = "Upload", .bytes = memory_.input_bytes(), .seconds = timeline.sending}, {&timeline.upload, 1});
    for (size_t k = 0; k < dispatches_.size(); ++k) {
      if (!timeline.launches[k].empty()) add(dispatches_[k].launch().step, timeline.launches[k]);
    }
    add({.label = "Download", .bytes = memory_.output_bytes(), .seconds = timeline.delivering},
        {&timeline.download, 1});
    profile.push_back({.label = "Launching and waiting", .seconds = std::max(rest, 0.0)});
  }

  DeviceContext& context_;
  PlanMemory memory_;
  /// If the first run is to tune, it makes the dispatches of these.
  std::vector<Launch> untuned_;
  std::vector<Dispatch> dispatches_;
  bool is_bound_ = false;
  uint64_t runs_as_bound_ = 0;
  std::optional<CommandBuffer> recorded_;
};

}  // namespace

std::unique_ptr<backend::Plan> make_plan(DeviceContext& context, CommandList commands, size_t inputs) {
  return std::make_unique<DevicePlan>(context, std::move(commands), inputs);
}

}  // namespace ferrule::opencl
