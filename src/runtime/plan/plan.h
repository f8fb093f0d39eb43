#pragma once

#include "runtime/compile/program.h"

namespace ferrule {

/// A dense tensor whose type the graph knows.
struct Binding {
  Shape shape;
  void* data = nullptr;
  /// In place of `data`, for a tensor in a device's memory.
  void* device_handle = nullptr;
};

/// Where an operand lies. Plans hold no address but those of constants, so they outlive the buffers of any one run.
struct Address {
  /// The stage's inputs follow these two, and then its outputs.
  enum : size_t { kAbsolute, kArena, kFirstInput };
  size_t slot;
  uintptr_t offset;
};

struct PlannedStep {
  Step step;
  /// The step's inputs, its outputs and its scratch are the next addresses in the plan.
  size_t input_count;
  size_t output_count;
  /// For messages and profiles. The task is null for the copy of an output that no task makes.
  const Task* task;
  bool is_copy;
  DataType result_type;
  Shape result_shape;
  size_t bytes;
  Denormals denormals;
  size_t arena_in_use = 0;
};

/// A stage for one set of input sizes: a flat list of steps.
struct Plan {
  std::vector<PlannedStep> steps;
  std::vector<Address> addresses;
  std::vector<Shape> output_shapes;
  size_t arena_bytes = 0;
  /// The same with the stage's inputs and outputs.
  size_t total_bytes = 0;
  size_t most_operands = 0;
  /// The most that its steps save in an UndoLog.
  size_t undo_bytes = 0;
  /// Keeps the results of shape arithmetic that steps read.
  std::vector<Tensor> constants;
};

/// `bindings` holds the stage's inputs, by their values' ids. Only those that decide sizes need data.
Plan make_plan(const Program& program, const Stage& stage, std::span<const Binding> bindings, int threads);

}  // namespace ferrule
