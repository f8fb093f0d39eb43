#pragma once

#include "base/memory.h"
#include "base/recently_used.h"
#include "runtime/plan.h"

namespace ferrule {

/// What all the programs of a session share. Nothing in the arena outlives a stage, so nested graphs use it too.
struct Workspace {
  int threads = 1;
  Buffer arena;
  /// If set, each step is timed and added to it.
  std::vector<StepInfo>* profile = nullptr;
};

/// Gives the memory for an output, once its shape is known.
using Destination = FunctionRef<void*(size_t output, const Shape& shape)>;

/// A dense tensor whose memory is kept from run to run.
struct HeldTensor {
  Binding binding;
  Buffer buffer;

  void* resize(DataType type, const Shape& shape);
};

class ControlFlowRunner;

/// One session's side of a program: its plans, and the values that pass between stages. Once the plans and buffers
/// for a set of shapes exist, it allocates nothing.
class Execution {
 public:
  explicit Execution(const Program& program);
  Execution(Execution&& other) noexcept;
  ~Execution();

  void run(Workspace& workspace, std::span<const Binding> inputs, Destination destination);
  /// Plans the first stage, if its sizes follow from the inputs' shapes alone.
  void prepare(Workspace& workspace, std::span<const Binding> inputs);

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
    std::unique_ptr<ControlFlowRunner> control_flow;
  };

  void bind_inputs(std::span<const Binding> inputs);
  const Plan& plan_for(size_t stage, Workspace& workspace);
  void run_steps(const Plan& plan, Workspace& workspace);

  const Program& program_;
  std::vector<StageState> stages_;
  /// By a value's id, for those that cross the border of a stage.
  std::vector<Binding> bindings_;
  Ints key_;
  std::vector<uintptr_t> slots_;
  std::vector<void*> operands_;
};

}  // namespace ferrule
