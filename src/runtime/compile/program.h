#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backends/backend.h"
#include "ferrule/model.h"

namespace ferrule {

/// A back end's compiled op, or one node that the runtime does itself.
struct Task {
  enum class Kind : uint8_t {
    /// A back end's, or a custom operator.
    Compute,
    /// Shape arithmetic, which is worked out while planning.
    Fold,
    /// Other strides for the same memory.
    View,
    /// The inputs are made inside the output, where their layouts allow.
    Concat,
    ControlFlow,
  };
  Kind kind;
  /// Only the kind Compute has a `plan`.
  CompiledOp compiled;
  const Backend* backend = nullptr;
  /// For each node of a back end's compiled op: why the back ends before that one did not take it.
  std::vector<std::string> fallbacks;
  /// The number of nodes in all the tasks before it, in the outermost program.
  size_t id = 0;
  /// Whether it makes one of Program::updated_inputs' outputs.
  bool updates_input = false;

  const Node& node() const { return *compiled.nodes.front(); }
};

struct Program;

/// Tasks that are planned together. A stage ends where a size depends on its results, or at control flow, so most
/// models have only one.
struct Stage {
  struct Input {
    const Value* value;
    /// Whether a plan depends on the elements, and not only on the shape.
    bool decides_sizes;
  };
  struct Output {
    const Value* value;
    /// None for a value that only later stages need.
    std::optional<size_t> graph_output;
  };

  std::vector<Task> tasks;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  /// Runs after the tasks, on the programs of its nested graphs.
  std::optional<Task> control_flow;
  std::vector<Program> bodies;
};

/// A graph compiled for its back ends. It holds the packed weights, suits any input sizes, and never changes.
struct Program {
  std::shared_ptr<Graph> graph;
  std::vector<Stage> stages;
  /// By a value's id: the freest layout that suits every compiled op which touches it.
  std::vector<Layout> layouts;
  /// By a value's id: whether a temporary for it is best made with skewed rows.
  std::vector<bool> skewed;
  /// Makes the copies that layouts call for.
  const Backend* copier;
  /// For each output: the input that it may share its memory with, if their shapes are equal. A run then writes only
  /// the elements that change, as into a KV cache.
  std::vector<std::optional<size_t>> updated_inputs;
};

/// The graph must be tidy. Fails with a list of the nodes that no back end supports.
Program compile(std::shared_ptr<Graph> graph, const Backends& backends, const CompileOptions& options = {});

/// Frees the constants that only packed copies are read of, since the scales of weights in blocks take half as much
/// memory as the weights. Each becomes a stand-in of its shape, so the graph is then good only for sizes.
void drop_absorbed_constants(Program& program);

/// Every task, those of nested graphs included, in running order.
void for_each_task(const Program& program, FunctionRef<void(const Task&)> visit);

}  // namespace ferrule
