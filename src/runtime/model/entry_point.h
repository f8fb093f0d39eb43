#pragma once

#include "base/locks.h"
#include "base/recently_used.h"
#include "runtime/model/growing_states.h"
#include "runtime/model/model_source.h"
#include "runtime/plan/plan.h"

namespace ferrule {

/// A size that an axis of an input must not have.
struct ExcludedSize {
  size_t input;
  size_t axis;
  int64_t size;
};

/// A program, and what it assumes of the inputs.
struct Specialization {
  /// One for each of the file's inputs: its rank, perhaps its sizes, and rarely its elements.
  std::vector<TensorInfo> inputs;
  /// What would make one of Graph::assumed_nonzero 0.
  std::vector<ExcludedSize> excluded;
  Program program;
  /// As let_states_grow gives them.
  std::vector<Tie> growing;

  bool suits(std::span<const Binding> given) const;
};

/// One of a model's signatures, with its programs. Nearly every model has one, compiled at load. The others lack a
/// rank, or need an input as a constant: they are compiled when a run gives that, and again when it changes.
class EntryPoint {
 public:
  static constexpr size_t kMaxSpecializations = 8;

  /// `ties` that do not name this signature's ports are skipped, unless it is the main one.
  EntryPoint(const ModelSource& source, const OpenedFile& opened, size_t index, const Backends& backends,
             const CompileOptions& options, const Limits& limits, std::span<const StateTie> ties);

  const Signature& declared() const { return declared_; }
  /// Without the tied ports.
  const Signature& visible() const { return visible_; }
  const std::vector<Tie>& ties() const { return ties_; }

  /// A file may have a signature that cannot run, such as one that saves its weights, beside others that can.
  bool is_usable() const { return refusal_.empty(); }
  void check_usable() const;
  /// As Model::outputs_for.
  std::vector<Port> outputs_for(std::span<const Shape> shapes) const;

  /// Null if the programs wait for a run.
  const std::shared_ptr<const Specialization>& general() const { return general_; }
  /// The general program, or else the one that was last asked for; null if there is none yet.
  std::shared_ptr<const Specialization> latest() const;
  /// `inputs` are all those that the file declares.
  std::shared_ptr<const Specialization> specialize(std::span<const Binding> inputs) const;
  /// The graph for inputs of these shapes, to learn its sizes from; none if that fails.
  std::optional<Graph> trace(std::vector<TensorInfo> inputs) const;
  /// For each tie: the shape that it starts with if the caller's free axes have size 1.
  const std::vector<Shape>& unit_state_shapes() const { return unit_state_shapes_; }

 private:
  void import_general(const OpenedFile& opened, std::span<const StateTie> ties);
  /// As `trace`, but it fails.
  Graph graph_for(std::vector<TensorInfo> inputs) const;
  void tie(const StateTie& names);
  std::shared_ptr<const Specialization> compile(std::vector<TensorInfo> inputs, Graph graph, const OpenedFile& opened,
                                                std::span<const Tie> may_grow = {}) const;
  std::shared_ptr<const Specialization> compile_for(std::span<const Binding> given) const;
  /// Null if no program that has been compiled suits.
  std::shared_ptr<const Specialization> find(FunctionRef<bool(const Specialization&)> suits) const;

  const ModelSource& source_;
  size_t index_;
  Backends backends_;
  CompileOptions options_;
  /// For the programs that wait for a run. Each try at one has a budget of its own.
  Limits limits_;
  std::string refusal_;
  Signature declared_;
  Signature visible_;
  std::vector<Tie> ties_;
  std::vector<Shape> unit_state_shapes_;
  std::shared_ptr<const Specialization> general_;
  /// Sessions that need the same program at once wait for one of them to compile it.
  mutable TurnMutex compiling_;
  /// A TableLock guards it.
  mutable RecentlyUsed<std::shared_ptr<const Specialization>, kMaxSpecializations> special_;
};

}  // namespace ferrule
