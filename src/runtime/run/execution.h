#pragma once

#include "base/memory.h"
#include "base/recently_used.h"
#include "ferrule/session.h"
#include "runtime/plan/plan.h"
#include "runtime/run/held_tensor.h"
#include "runtime/run/memory_watch.h"
#include "tensor/objects.h"

namespace ferrule {

/// A run on made-up inputs, whose only purpose is to make the plans and buffers of both branches of each If, and of
/// the body of each Loop.
struct Rehearsal {
  /// Whether what follows an If gets the results of the branch that its condition did not choose.
  bool contrary = false;
  /// Made-up inputs may keep a loop going for ever.
  int64_t trips_left = 4096;
};

/// What all the programs of a session share. Nothing in the arena outlives a stage, so nested graphs use it too.
struct Workspace {
  SessionOptions options;
  Limits limits;
  Buffer arena;
  MemoryWatch watch;
  /// Set while a run may update a tensor in place.
  UndoLog* undo = nullptr;
  /// If set, each step is timed and added to it.
  std::vector<StepInfo>* profile = nullptr;
  Rehearsal* rehearsal = nullptr;
  /// See backend::Call.
  bool cache_overflowed = false;
  /// Of all the loops in this run.
  uint64_t trips = 0;
  RunObjects objects{limits};
};

/// Gives the memory for an output, once its shape is known.
using Destination = FunctionRef<Binding(size_t output, const Shape& shape)>;

/// Whether `action` ends without an Error. Cancellation passes through.
bool succeeds(FunctionRef<void()> action);

class ControlFlowRunner;

/// One session's side of a program: its plans, and the values that pass between stages. Once the plans and buffers
/// for a set of shapes exist, it allocates nothing.
class Execution {
 public:
  /// `held_bytes` is shared with the executions of nested graphs, and counts the memory of all their stages' outputs.
  explicit Execution(const Program& program, std::shared_ptr<double> held_bytes = std::make_shared<double>());
  Execution(Execution&& other) noexcept;
  ~Execution();

  void run(Workspace& workspace, std::span<const Binding> inputs, Destination destination);
  /// Makes the plans and buffers for inputs that may lack their data. The stages before the last are rehearsed on
  /// zeros, since only their results tell the sizes of what follows.
  void prepare(Workspace& workspace, std::span<const Binding> inputs, Destination destination);
  /// The steps of each stage's latest plan, those of nested graphs included.
  void for_each_planned_step(FunctionRef<void(const PlannedStep&)> visit) const;

 private:
  /// Enough for the few shapes that a caller alternates between. Any other costs only a new plan.
  static constexpr size_t kPlansPerStage = 16;

  struct CachedPlan {
    Ints key;
    Plan plan;
  };
  struct StageState {
    RecentlyUsed<CachedPlan, kPlansPerStage> plans;
    std::vector<Buffer> outputs;
    /// The most that the outputs have taken.
    double output_bytes = 0;
    std::unique_ptr<ControlFlowRunner> control_flow;
  };

  void bind_inputs(std::span<const Binding> inputs);
  Plan plan_within_limits(size_t stage, const Workspace& workspace);
  const Plan& plan_for(size_t stage, Workspace& workspace);
  /// Plans a stage, and gives its slots their memory.
  const Plan& bind_stage(size_t index, Workspace& workspace, Destination destination);
  void run_stage(size_t index, Workspace& workspace, Destination destination);
  void run_steps(const Plan& plan, Workspace& workspace);

  const Program& program_;
  std::shared_ptr<double> held_bytes_;
  std::vector<StageState> stages_;
  /// By a value's id, for those that cross the border of a stage.
  std::vector<Binding> bindings_;
  Ints key_;
  std::vector<uintptr_t> slots_;
  std::vector<void*> operands_;
  /// Beside those two. The first is empty unless a slot is in a device's memory.
  std::vector<void*> slot_handles_;
  std::vector<void*> operand_handles_;
};

}  // namespace ferrule
