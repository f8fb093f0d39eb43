#include "runtime/run/execution.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/budget.h"
#include "base/fail.h"
#include "base/scoped_value.h"
#include "runtime/compile/listing.h"
#include "runtime/run/control_flow_runner.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

void run_and_time(const PlannedStep& planned, Call call, const Backend& copier, std::vector<StepInfo>& profile) {
  std::vector<InnerStep> inner;
  call.profile = &inner;
  const auto start = std::chrono::steady_clock::now();
  planned.step.run(call);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  for (const InnerStep& step : inner) {
    profile.emplace_back(describe(*planned.task, step)).arena_bytes = planned.arena_in_use;
  }
  if (!inner.empty()) return;

  StepInfo info = planned.task ? describe(*planned.task) : StepInfo{.operators = "output"};
  if (planned.is_copy) {
    info.operators = "Copy for " + info.operators;
    info.backend = copier.name();
  }
  note_fallback(info, planned.step);
  info.output = text(planned.result_type, planned.result_shape);
  info.flops = planned.step.flops;
  info.bytes = static_cast<double>(planned.bytes);
  info.seconds = elapsed.count();
  info.arena_bytes = planned.arena_in_use;
  profile.push_back(std::move(info));
}

}  // namespace

bool succeeds(FunctionRef<void()> action) {
  try {
    action();
    return true;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

Execution::Execution(const Program& program, std::shared_ptr<double> held_bytes)
    : program_(program),
      held_bytes_(std::move(held_bytes)),
      stages_(program.stages.size()),
      bindings_(program.graph->value_count()) {
  for (size_t k = 0; k < stages_.size(); ++k) {
    const Stage& stage = program.stages[k];
    stages_[k].outputs.resize(stage.outputs.size());
    if (stage.control_flow) stages_[k].control_flow = std::make_unique<ControlFlowRunner>(stage, held_bytes_);
  }
}

Execution::Execution(Execution&& other) noexcept = default;
Execution::~Execution() = default;

void Execution::bind_inputs(std::span<const Binding> inputs) {
  for (size_t k = 0; k < inputs.size(); ++k) bindings_[program_.graph->inputs()[k]->id] = inputs[k];
}

Plan Execution::plan_within_limits(size_t index, const Workspace& workspace) {
  const Stage& stage = program_.stages[index];
  Limits limits = workspace.limits;
  limits.folded_bytes = UINT64_MAX;  // What a plan works out is a part of the run.
  Plan plan = within(limits, [&] { return make_plan(program_, stage, bindings_, workspace.options.threads); });

  double bytes = 0;
  for (size_t k = 0; k < stage.outputs.size(); ++k) {
    bytes +=
        static_cast<double>(byte_size(stage.outputs[k].value->type.data_type(), element_count(plan.output_shapes[k])));
  }
  const double growth = std::max(bytes - stages_[index].output_bytes, 0.0);
  check_working_bytes(limits, static_cast<double>(plan.arena_bytes) + *held_bytes_ + growth);
  stages_[index].output_bytes += growth;
  *held_bytes_ += growth;
  return plan;
}

const Plan& Execution::plan_for(size_t stage, Workspace& workspace) {
  key_.clear();
  for (const auto& [value, decides_sizes] : program_.stages[stage].inputs) {
    const Binding& binding = bindings_[value->id];
    key_.insert(key_.end(), binding.shape.begin(), binding.shape.end());
    if (!decides_sizes) continue;
    const size_t bytes = byte_size(value->type.data_type(), element_count(binding.shape));
    const size_t start = key_.size();
    key_.resize(start + bytes / sizeof(int64_t) + 1);
    if (bytes > 0) std::memcpy(&key_[start], binding.data, bytes);
  }
  auto& plans = stages_[stage].plans;
  const CachedPlan* cached = plans.find([&](const CachedPlan& other) { return other.key == key_; });
  if (!cached) cached = &plans.add({key_, plan_within_limits(stage, workspace)});
  workspace.arena.reserve(cached->plan.arena_bytes);
  workspace.watch.note(cached->plan.total_bytes);
  if (workspace.undo) workspace.undo->expect(cached->plan.undo_bytes);
  if (operands_.size() < cached->plan.most_operands) operands_.resize(cached->plan.most_operands);
  return cached->plan;
}

const Plan& Execution::bind_stage(size_t index, Workspace& workspace, Destination destination) {
  const Stage& stage = program_.stages[index];
  const Plan& plan = plan_for(index, workspace);
  const auto add_slot = [&](const Binding& binding) {
    if (binding.device_handle) {
      slot_handles_.resize(Address::kFirstInput + stage.inputs.size() + stage.outputs.size());
      slot_handles_[slots_.size()] = binding.device_handle;
    }
    slots_.push_back(reinterpret_cast<uintptr_t>(binding.data));
  };
  slots_.assign({0, reinterpret_cast<uintptr_t>(workspace.arena.data())});
  slot_handles_.clear();
  for (const Stage::Input& input : stage.inputs) add_slot(bindings_[input.value->id]);
  for (size_t k = 0; k < stage.outputs.size(); ++k) {
    const auto& [value, graph_output] = stage.outputs[k];
    const Shape& shape = plan.output_shapes[k];
    Binding& binding = bindings_[value->id];
    if (graph_output) {
      binding = destination(*graph_output, shape);
    } else {
      binding = {shape, stages_[index].outputs[k].reserve(byte_size(value->type.data_type(), element_count(shape)))};
    }
    add_slot(binding);
  }
  return plan;
}

void Execution::run_stage(size_t index, Workspace& workspace, Destination destination) {
  run_steps(bind_stage(index, workspace, destination), workspace);
  if (const auto& control_flow = stages_[index].control_flow) control_flow->run(workspace, bindings_);
}

void Execution::run(Workspace& workspace, std::span<const Binding> inputs, Destination destination) {
  bind_inputs(inputs);
  for (size_t index = 0; index < stages_.size(); ++index) run_stage(index, workspace, destination);
}

void Execution::prepare(Workspace& workspace, std::span<const Binding> inputs, Destination destination) {
  bind_inputs(inputs);
  const auto& first = program_.stages.front().inputs;
  if (std::none_of(first.begin(), first.end(), [](const Stage::Input& input) { return input.decides_sizes; })) {
    // Only here is a failure sure to be the fault of the shapes, and not of the zeros.
    bind_stage(0, workspace, destination);
    if (stages_.size() == 1) return;
  }

  std::vector<Tensor> zeros;
  for (const Value* input : program_.graph->inputs()) {
    Binding& binding = bindings_[input->id];
    if (binding.data || binding.device_handle) continue;
    binding.data = within(workspace.limits, [&] { return zeros.emplace_back(input->type, binding.shape).data(); });
    std::memset(binding.data, 0, zeros.back().byte_size());
  }
  for (const bool contrary : {true, false}) {
    Rehearsal rehearsal{contrary};
    const ScopedValue rehearsing(workspace.rehearsal, &rehearsal);
    succeeds([&] {
      for (size_t index = 0; index + 1 < stages_.size(); ++index) run_stage(index, workspace, destination);
      bind_stage(stages_.size() - 1, workspace, destination);
    });
  }
}

void Execution::for_each_planned_step(FunctionRef<void(const PlannedStep&)> visit) const {
  for (const StageState& stage : stages_) {
    if (const CachedPlan* latest = stage.plans.latest()) std::ranges::for_each(latest->plan.steps, visit);
    if (!stage.control_flow) continue;
    for (const Execution& body : stage.control_flow->bodies()) body.for_each_planned_step(visit);
  }
}

void Execution::run_steps(const Plan& plan, Workspace& workspace) {
  const Address* address = plan.addresses.data();
  void** operands = operands_.data();
  Cancellation question(workspace.options.cancelled);
  Cancellation* const cancellation = workspace.options.cancelled ? &question : nullptr;
  ScopedDenormals denormals(Denormals::Keep);
  for (const PlannedStep& planned : plan.steps) {
    if (cancellation) cancellation->check();
    denormals.change_to(planned.denormals);
    const size_t count = planned.input_count + planned.output_count;
    for (size_t k = 0; k <= count; ++k, ++address) {
      operands[k] = reinterpret_cast<void*>(slots_[address->slot] + address->offset);  // NOLINT(*-no-int-to-ptr)
    }
    Call call{operands, operands + planned.input_count, static_cast<std::byte*>(operands[count]), cancellation};
    call.objects = &workspace.objects;
    if (workspace.undo && planned.task && planned.task->updates_input) call.undo = workspace.undo;
    if (!slot_handles_.empty()) [[unlikely]] {
      operand_handles_.clear();
      for (const Address& own : std::span(address - count - 1, count))
        operand_handles_.push_back(slot_handles_[own.slot]);
      call.device_handles = operand_handles_.data();
      call.cache_overflowed = &workspace.cache_overflowed;
    }
    try {
      if (workspace.profile) [[unlikely]] {
        run_and_time(planned, call, *program_.copier, *workspace.profile);
      } else {
        planned.step.run(call);
      }
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      if (!planned.task) throw;
      fail(describe(planned.task->node()), ": ", error.what());
    }
  }
}

}  // namespace ferrule
