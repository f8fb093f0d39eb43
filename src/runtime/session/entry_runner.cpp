#include "runtime/session/entry_runner.h"

#include <algorithm>
#include <unordered_map>

#include "base/budget.h"
#include "base/fail.h"
#include "base/scoped_value.h"
#include "runtime/compile/listing.h"
#include "runtime/compile/ports.h"
#include "runtime/model/state_shapes.h"
#include "runtime/session/device_ports.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

bool is_usable_in_place(const Tensor& tensor) {
  return tensor.is_contiguous() &&
         (reinterpret_cast<uintptr_t>(tensor.data()) & (byte_size(tensor.data_type()) - 1)) == 0;
}

Binding binding_of(const Tensor& dense) { return {dense.shape(), dense.data(), dense.device_handle()}; }

/// Of contiguous tensors.
bool overlap(const Tensor& a, const Tensor& b) {
  if (a.device_handle() || b.device_handle()) return false;
  const auto first = [](const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data()); };
  return first(a) < first(b) + b.byte_size() && first(b) < first(a) + a.byte_size();
}

/// A session holds each state twice: as it is, and as the run will leave it.
void check_state_bytes(const Graph& graph, const Limits& limits) {
  double bytes = 0;
  for (const State& state : graph.states) bytes += 2 * static_cast<double>(state.initial.byte_size());
  check_working_bytes(limits, bytes);
}

}  // namespace

EntryRunner::EntryRunner(const EntryPoint& entry, States& states, Workspace& workspace)
    : entry_(entry),
      states_(states),
      workspace_(workspace),
      tied_inputs_(entry.declared().inputs.size()),
      tied_outputs_(entry.declared().outputs.size()),
      dense_inputs_(entry.visible().inputs.size()),
      dense_outputs_(entry.visible().outputs.size()),
      output_memory_(dense_outputs_.size()) {
  for (size_t k = 0; k < entry.ties().size(); ++k) {
    const auto [output, input] = entry.ties()[k];
    const Port& port = entry.declared().inputs[input];
    const bool resizable = std::ranges::count(port.shape.value(), Axis::kFree, &Axis::size) > 0;
    const Tensor zeros = filled(port.type, entry.unit_state_shapes()[k], 0).clone();
    tied_inputs_[input] = tied_outputs_[output] = &states.declare(port.name, zeros, resizable);
  }
  if (entry.general()) start(entry.general());
}

EntryRunner::Running& EntryRunner::start(const std::shared_ptr<const Specialization>& specialization) {
  check_state_bytes(*specialization->program.graph, workspace_.limits);
  std::vector<Route> routes;
  routes.reserve(tied_outputs_.size());
  size_t position = 0;
  for (SessionState* state : tied_outputs_) routes.push_back({state, state ? 0 : position++});
  for (const State& state : specialization->program.graph->states) {
    routes.push_back({&states_.declare(state.name, state.initial, state.changes_shape)});
  }
  const Program& program = specialization->program;
  if (specialization == entry_.general()) {
    for (const Tie& tie : entry_.ties()) routes[tie.output].keeper = keeper_of(program, tie.input, tie.output);
  }
  for (size_t k = 0; k < program.graph->states.size(); ++k) {
    routes[tied_outputs_.size() + k].keeper = keeper_of(program, tied_inputs_.size() + k, tied_outputs_.size() + k);
  }
  const Ints lengths(specialization->growing.size());
  return running_.add({specialization, Execution(specialization->program), std::move(routes), lengths, lengths});
}

EntryRunner::Running& EntryRunner::bind(FunctionRef<Binding(size_t position, const Port& port)> callers_input) {
  bindings_.clear();
  size_t position = 0;
  for (const Port& port : entry_.declared().inputs) {
    const SessionState* state = tied_inputs_[bindings_.size()];
    bindings_.push_back(state
                            ? Binding{state->shape(), state->current.binding.data, state->current.binding.device_handle}
                            : callers_input(position++, port));
    check_shape(port, bindings_.back().shape);
  }
  if (std::ranges::any_of(entry_.ties(), [&](const auto& tie) { return is_fresh(tie.input); })) bind_fresh_states();
  const auto& general = entry_.general();
  const bool is_general = general && (general->excluded.empty() || general->suits(bindings_));
  for (const Tie& tie : entry_.ties()) {
    SessionState& state = *tied_inputs_[tie.input];
    const bool may_grow = is_general && std::ranges::count(general->growing, tie.input, &Tie::input) > 0;
    if ((!state.length || may_grow) && (!state.current.binding.device_handle || is_general)) continue;
    state.make_dense();
    bindings_[tie.input] = state.current.binding;
  }
  Running* running = running_.find([&](const Running& other) {
    return is_general ? other.specialization == general : other.specialization->suits(bindings_);
  });
  if (!running) running = &start(entry_.specialize(bindings_));
  // Another entry point may have left a state on a device where this one cannot use it.
  const auto fetch = [](const Route& route) {
    const HeldTensor& held = route.state->current;
    if (!held.binding.device_handle || held.keeper == route.keeper) return false;
    route.state->make_dense();
    return true;
  };
  for (const Tie& tie : entry_.ties()) {
    if (fetch(running->routes[tie.output])) bindings_[tie.input] = tied_inputs_[tie.input]->current.binding;
  }
  for (size_t k = tied_outputs_.size(); k < running->routes.size(); ++k) {
    fetch(running->routes[k]);
    bindings_.push_back(running->routes[k].state->current.binding);
  }
  if (!running->starts.empty()) bind_growing_states(*running);
  return *running;
}

void EntryRunner::bind_growing_states(Running& running) {
  const size_t first = bindings_.size();
  bindings_.resize(first + 2);
  int64_t most_rows = 0;
  int64_t most_room = 0;
  for (size_t k = 0; k < running.starts.size(); ++k) {
    const size_t input = running.specialization->growing[k].input;
    int64_t& rows = running.starts[k] = bindings_[input].shape[2];
    if (!is_fresh(input)) bindings_[input] = tied_inputs_[input]->current.binding;
    most_rows = std::max(most_rows, rows);
    most_room = std::max(most_room, bindings_[input].shape[2]);
    bindings_.push_back({{rows, 0}, &rows});
    bindings_.push_back({{1}, &rows});
  }
  bindings_[first] = {{most_rows, 0}, running.starts.data()};
  bindings_[first + 1] = {{most_room, 0}, running.starts.data()};
}

void EntryRunner::bind_fresh_states() {
  const auto shape_of = [&](size_t k) { return is_fresh(k) ? std::nullopt : std::optional(bindings_[k].shape); };
  const Start* start = starts_.find([&](const Start& other) {
    for (size_t k = 0; k < bindings_.size(); ++k) {
      if (other.shapes[k] != shape_of(k)) return false;
    }
    return true;
  });
  const std::vector<Tie>& ties = entry_.ties();
  if (!start) {
    Start made;
    for (size_t k = 0; k < bindings_.size(); ++k) made.shapes.push_back(shape_of(k));
    const std::vector<Shape> shapes = starting_shapes(entry_, made.shapes);
    for (size_t k = 0; k < ties.size(); ++k) {
      const ElementType& type = entry_.declared().inputs[ties[k].input].type;
      const auto zeros = [&] { return filled(type, shapes[k], 0).clone(); };
      made.zeros.push_back(is_fresh(ties[k].input) ? within(workspace_.limits, zeros) : Tensor());
    }
    start = &starts_.add(std::move(made));
  }
  for (size_t k = 0; k < ties.size(); ++k) {
    if (const Tensor& zeros = start->zeros[k]) bindings_[ties[k].input] = {zeros.shape(), zeros.data()};
  }
}

EntryRunner::Running& EntryRunner::bind_tensors(std::span<const Tensor> inputs) {
  entry_.check_usable();
  check_count(entry_.visible().inputs, inputs.size(), "input");
  workspace_.objects.clear();
  return bind([&](size_t position, const Port& port) {
    const Tensor& input = inputs[position];
    check_tensor(input, port.type, "input", port.name);
    HeldTensor& dense = dense_inputs_[position];
    if (holds_objects(port.type)) {
      workspace_.objects.take_in(input, static_cast<int64_t*>(dense.resize(DataType::String, input.shape()).data));
      return dense.binding;
    }
    if (input.device_handle() || is_usable_in_place(input)) return binding_of(input);
    copy(input, Tensor(input.type(), input.shape(), dense.resize(input.data_type(), input.shape()).data));
    return dense.binding;
  });
}

void EntryRunner::check_device_tensors(const Running& running, std::span<const Tensor> inputs,
                                       std::span<const Tensor> outputs) const {
  if (std::ranges::none_of(inputs, &Tensor::device_handle) && std::ranges::none_of(outputs, &Tensor::device_handle))
    return;
  const Program& program = running.specialization->program;
  for (size_t k = 0, position = 0; k < tied_inputs_.size(); ++k) {
    if (tied_inputs_[k]) continue;
    check_device_tensor(inputs[position++], program, program.graph->inputs()[k], entry_.declared().inputs[k]);
  }
  for (size_t k = 0, position = 0; k < tied_outputs_.size() && !outputs.empty(); ++k) {
    if (tied_outputs_[k]) continue;
    const Tensor& output = outputs[position++];
    const Port& port = entry_.declared().outputs[k];
    check_device_tensor(output, program, program.graph->outputs()[k], port);
    require(!output.device_handle() || std::ranges::count(inputs, output.device_handle(), &Tensor::device_handle) == 0,
            "the device tensor for output '", port.name, "' is an input too");
  }
}

bool EntryRunner::can_update(const Running& running, size_t output, const Shape& shape, const void* memory) const {
  const std::optional<size_t> input = running.specialization->program.updated_inputs[output];
  return input && bindings_[*input].data == memory && bindings_[*input].shape == shape;
}

Binding EntryRunner::memory_for(Running& running, size_t output, const Shape& shape, Target target) {
  if (output >= running.routes.size()) return {shape, &running.ends[output - running.routes.size()]};
  auto& [state, position, keeper, is_in_place] = running.routes[output];
  const ElementType& type = running.specialization->program.graph->outputs()[output]->type;
  if (!state) return target(output, position, type, shape);
  is_in_place = !keeper && can_update(running, output, shape, state->current.binding.data);
  return is_in_place ? state->current.binding : state->next.resize(type.data_type(), shape, keeper);
}

void EntryRunner::execute(Running& running, Target target) {
  workspace_.trips = 0;
  const ScopedValue undoing(workspace_.undo, &undo_);
  running.execution.run(workspace_, bindings_,
                        [&](size_t output, const Shape& shape) { return memory_for(running, output, shape, target); });
}

void EntryRunner::commit_states(const Running& running) const {
  for (const Route& route : running.routes) {
    if (route.state && !route.is_in_place) route.state->commit();
  }
  for (size_t k = 0; k < running.ends.size(); ++k) {
    SessionState& state = *tied_inputs_[running.specialization->growing[k].input];
    state.length = running.ends[k];
    if (!state.current.binding.device_handle) state.next = {};  // It has been outgrown.
  }
}

std::vector<Tensor> EntryRunner::run(std::span<const Tensor> inputs) {
  Running& running = bind_tensors(inputs);
  check_device_tensors(running, inputs, {});
  std::vector<Tensor> outputs(entry_.visible().outputs.size());
  UndoLog::Transaction transaction(undo_);
  execute(running, [&](size_t /*output*/, size_t position, const ElementType& type, const Shape& shape) {
    outputs[position] = output_memory_[position].make(type, shape);
    return binding_of(outputs[position]);
  });
  for (Tensor& output : outputs) {
    if (holds_objects(output.type())) output = workspace_.objects.give_out(output);
  }
  transaction.commit();
  commit_states(running);
  return outputs;
}

void EntryRunner::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  const std::vector<Port>& ports = entry_.visible().outputs;
  check_count(ports, outputs.size(), "output");
  Running& running = bind_tensors(inputs);
  check_device_tensors(running, inputs, outputs);
  UndoLog::Transaction transaction(undo_);
  execute(running, [&](size_t index, size_t position, const ElementType& type, const Shape& shape) {
    const Tensor& output = outputs[position];
    HeldTensor& dense = dense_outputs_[position];
    if (!output) return dense.resize(type.data_type(), shape);
    require(!holds_objects(type), "output '", ports[position].name, "' is a ", type, ", which only `run` can give");
    check_tensor(output, type, "output", ports[position].name);
    require(output.shape() == shape, "output '", ports[position].name, "' has shape ", shape,
            ", but the tensor for it has ", output.shape());
    const auto is_in_the_way = [&](const Tensor& input) { return input.is_contiguous() && overlap(input, output); };
    const int allowed = can_update(running, index, shape, output.data()) ? 1 : 0;
    if (!is_usable_in_place(output) || std::ranges::count_if(inputs, is_in_the_way) > allowed) {
      return dense.resize(type.data_type(), shape);
    }
    dense.binding.data = nullptr;
    return binding_of(output);
  });
  for (size_t k = 0; k < outputs.size(); ++k) {
    const auto& [shape, data, handle] = dense_outputs_[k].binding;
    if (outputs[k] && data) copy(Tensor(outputs[k].type(), shape, data), outputs[k]);
  }
  transaction.commit();
  commit_states(running);
}

std::vector<StepInfo> EntryRunner::steps() const {
  const Running* running = running_.latest();
  if (!running) return {};
  std::unordered_map<size_t, const Step*> planned_by_id;
  running->execution.for_each_planned_step([&](const PlannedStep& planned) {
    if (!planned.is_copy) planned_by_id[planned.task->id] = &planned.step;
  });
  std::vector<StepInfo> steps = list_steps(running->specialization->program, entry_.declared());
  for (StepInfo& step : steps) {
    if (step.id && planned_by_id.contains(*step.id)) note_fallback(step, *planned_by_id[*step.id]);
  }
  return steps;
}

void EntryRunner::prepare(std::span<const Shape> shapes) {
  entry_.check_usable();
  check_count(entry_.visible().inputs, shapes.size(), "input");
  Running* running = nullptr;
  try {
    running = &bind([&](size_t position, const Port& /*port*/) {
      element_count(shapes[position]);  // Rejects negative sizes.
      return Binding{shapes[position]};
    });
  } catch (const NeedsInputs&) {
    return;  // It takes the inputs' elements, so the first run compiles it.
  }
  std::vector<Tensor> outputs;
  const UndoLog::Transaction rehearsal(undo_);
  const ScopedValue undoing(workspace_.undo, &undo_);
  running->execution.prepare(workspace_, bindings_, [&](size_t output, const Shape& shape) {
    return memory_for(*running, output, shape,
                      [&](size_t /*output*/, size_t /*position*/, const ElementType& type, const Shape& sizes) {
                        return binding_of(outputs.emplace_back(type, sizes));
                      });
  });
}

}  // namespace ferrule
