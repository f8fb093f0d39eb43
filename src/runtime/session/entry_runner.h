#pragma once

#include "runtime/model/entry_point.h"
#include "runtime/session/output_memory.h"
#include "runtime/session/states.h"

namespace ferrule {

/// A session's use of one entry point: it joins the caller's tensors and the states to a program.
class EntryRunner {
 public:
  EntryRunner(const EntryPoint& entry, States& states, Workspace& workspace);

  std::vector<Tensor> run(std::span<const Tensor> inputs);
  void run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs);
  void prepare(std::span<const Shape> shapes);
  /// As Session::steps.
  std::vector<StepInfo> steps() const;

 private:
  /// Where an output of the graph goes: into a state, or to this position among the caller's outputs.
  struct Route {
    SessionState* state;
    size_t position;
    StateKeeper keeper;
    /// In this run, the state's own memory is the output's.
    bool is_in_place = false;
  };
  struct Running {
    std::shared_ptr<const Specialization> specialization;
    Execution execution;
    std::vector<Route> routes;
    /// For each state that grows: its length before the run, and after.
    Ints starts;
    Ints ends;
  };
  /// What the tied inputs start as, for some shapes of the inputs.
  struct Start {
    /// For each declared input; none for a state that is fresh.
    std::vector<std::optional<Shape>> shapes;
    /// For each tie.
    std::vector<Tensor> zeros;
  };
  /// As many as a stage has plans.
  static constexpr size_t kMostStarts = 16;
  /// Gives the memory for the caller's output at a position.
  using Target = FunctionRef<Binding(size_t output, size_t position, const ElementType& type, const Shape& shape)>;

  Running& start(const std::shared_ptr<const Specialization>& specialization);
  /// Fills `bindings_` with all the graph's inputs, and returns the program that suits them.
  Running& bind(FunctionRef<Binding(size_t position, const Port& port)> callers_input);
  bool is_fresh(size_t input) const { return tied_inputs_[input] && tied_inputs_[input]->is_fresh; }
  void bind_fresh_states();
  void bind_growing_states(Running& running);
  /// Whether an output of this shape can be made by updating an input that is in `memory`.
  bool can_update(const Running& running, size_t output, const Shape& shape, const void* memory) const;
  Running& bind_tensors(std::span<const Tensor> inputs);
  void check_device_tensors(const Running& running, std::span<const Tensor> inputs,
                            std::span<const Tensor> outputs) const;
  Binding memory_for(Running& running, size_t output, const Shape& shape, Target target);
  void execute(Running& running, Target target);
  /// The last thing that a run does, so that one which fails changes no state.
  void commit_states(const Running& running) const;

  const EntryPoint& entry_;
  States& states_;
  Workspace& workspace_;
  /// For each port that the file declares; null for those that are the caller's.
  std::vector<SessionState*> tied_inputs_;
  std::vector<SessionState*> tied_outputs_;
  RecentlyUsed<Running, EntryPoint::kMaxSpecializations> running_;
  RecentlyUsed<Start, kMostStarts> starts_;
  std::vector<Binding> bindings_;
  /// Dense stand-ins for the caller's tensors that cannot be used in place.
  std::vector<HeldTensor> dense_inputs_;
  std::vector<HeldTensor> dense_outputs_;
  std::vector<OutputMemory> output_memory_;
  UndoLog undo_;
};

}  // namespace ferrule
