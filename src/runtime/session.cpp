#include "ferrule/session.h"

#include <algorithm>

#include "base/cores.h"
#include "base/flush_denormals.h"
#include "base/thread_pool.h"
#include "runtime/model_impl.h"
#include "runtime/states.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

void check_shape(const Port& port, const Shape& shape) {
  if (!port.shape) return;
  const auto agree = [](int64_t size, const Axis& axis) { return axis.size == Axis::kFree || axis.size == size; };
  if (std::equal(shape.begin(), shape.end(), port.shape->begin(), port.shape->end(), agree)) return;
  std::vector<std::string> sizes;
  for (const Axis& axis : *port.shape) {
    sizes.push_back(axis.size != Axis::kFree ? text(axis.size) : axis.name.empty() ? "?" : axis.name);
  }
  fail("input '", port.name, "' must have shape ", sizes, ", not ", shape);
}

void check_count(const Signature& signature, size_t count) {
  if (count == signature.inputs.size()) return;
  std::vector<std::string> names;
  for (const Port& port : signature.inputs) names.push_back(port.name);
  fail("the model takes ", names.size(), names.size() == 1 ? " input " : " inputs ", names, ", but got ", count);
}

/// A session's use of one entry point: it joins the caller's tensors and the states to a program.
class EntryRunner {
 public:
  EntryRunner(const EntryPoint& entry, States& states)
      : entry_(entry),
        states_(states),
        tied_inputs_(entry.declared().inputs.size()),
        tied_outputs_(entry.declared().outputs.size()) {
    for (const auto& [output, input] : entry.ties()) {
      const Port& port = entry.declared().inputs[input];
      Shape shape;
      bool resizable = false;
      for (const Axis& axis : port.shape.value_or(std::vector<Axis>())) {
        resizable |= axis.size == Axis::kFree;
        shape.push_back(axis.size == Axis::kFree ? 1 : axis.size);
      }
      tied_inputs_[input] = tied_outputs_[output] = &states.declare(port.name, filled(port.type, shape, 0), resizable);
    }
    if (entry.general()) start(entry.general());
  }

  std::vector<Tensor> run(Workspace& workspace, std::span<const Tensor> inputs) {
    check_count(entry_.visible(), inputs.size());
    std::vector<Tensor> dense_copies;
    Running& running = bind([&](size_t index, const Port& port) {
      const Tensor& input = inputs[index];
      require(static_cast<bool>(input), "input '", port.name, "' is missing");
      require(input.type() == port.type || input.type() == port.type.data_type(), "input '", port.name, "' must be ",
              port.type, ", not ", input.type());
      const bool usable =
          input.is_contiguous() && reinterpret_cast<uintptr_t>(input.data()) % byte_size(input.data_type()) == 0;
      return Binding{input.shape(), usable ? input.data() : dense_copies.emplace_back(input.clone()).data()};
    });

    std::vector<Tensor> outputs(entry_.visible().outputs.size());
    const Values& values = running.specialization->program.graph->outputs();
    const FlushDenormals flush;
    running.execution.run(workspace, bindings_, [&](size_t index, const Shape& shape) {
      const auto& [state, position] = running.routes[index];
      if (state) return state->next.resize(values[index]->type.data_type(), shape);
      outputs[position] = Tensor(values[index]->type, shape);
      return outputs[position].data();
    });
    for (const Route& route : running.routes) {
      if (route.state) std::swap(route.state->current, route.state->next);
    }
    return outputs;
  }

  void prepare(Workspace& workspace, std::span<const Shape> shapes) {
    check_count(entry_.visible(), shapes.size());
    try {
      Running& running = bind([&](size_t index, const Port& /*port*/) { return Binding{shapes[index]}; });
      running.execution.prepare(workspace, bindings_);
    } catch (const NeedsInputs&) {
      return;  // It takes the inputs' elements, so the first run compiles it.
    }
  }

 private:
  /// Where an output of the graph goes: into a state, or to this position among the caller's outputs.
  struct Route {
    SessionState* state;
    size_t position;
  };
  struct Running {
    std::shared_ptr<const Specialization> specialization;
    Execution execution;
    std::vector<Route> routes;
  };

  Running& start(const std::shared_ptr<const Specialization>& specialization) {
    std::vector<Route> routes;
    routes.reserve(tied_outputs_.size());
    size_t position = 0;
    for (SessionState* state : tied_outputs_) routes.push_back({state, state ? 0 : position++});
    for (const State& state : specialization->program.graph->states) {
      routes.push_back({&states_.declare(state.name, state.initial, false)});
    }
    return running_.add({specialization, Execution(specialization->program), std::move(routes)});
  }

  /// Fills `bindings_` with all the graph's inputs, and returns the program that suits them.
  Running& bind(FunctionRef<Binding(size_t index, const Port& port)> callers_input) {
    bindings_.clear();
    size_t index = 0;
    for (const Port& port : entry_.declared().inputs) {
      const SessionState* state = tied_inputs_[bindings_.size()];
      bindings_.push_back(state ? state->current.binding : callers_input(index++, port));
      check_shape(port, bindings_.back().shape);
    }
    Running* running = running_.find([&](const Running& other) { return other.specialization->suits(bindings_); });
    if (!running) running = &start(entry_.specialize(bindings_));
    for (size_t k = tied_outputs_.size(); k < running->routes.size(); ++k) {
      bindings_.push_back(running->routes[k].state->current.binding);
    }
    return *running;
  }

  const EntryPoint& entry_;
  States& states_;
  /// For each port that the file declares; null for those that are the caller's.
  std::vector<SessionState*> tied_inputs_;
  std::vector<SessionState*> tied_outputs_;
  RecentlyUsed<Running, EntryPoint::kMaxSpecializations> running_;
  std::vector<Binding> bindings_;
};

}  // namespace

class Session::Impl {
 public:
  Impl(Model loaded, int threads, const States& earlier) : model(std::move(loaded)), states(earlier) {
    workspace.threads = threads;
    naming_file(model.impl_->path, [&] {
      for (const EntryPoint& entry : model.impl_->entry_points) runners.emplace_back(entry, states);
    });
  }

  EntryRunner& runner(std::string_view signature) { return runners[model.impl_->find(signature)]; }

  Model model;
  States states;
  Workspace workspace;
  std::deque<EntryRunner> runners;
};

Session::Session(Model model, const SessionOptions& options) {
  require(options.threads >= 0, "the number of threads is ", options.threads, "; it must be positive, or 0 for all");
  const int threads = std::min(options.threads ? options.threads : usable_cores().count, kMaxThreads);
  impl_ = std::make_unique<Impl>(std::move(model), threads, States());
}

Session::Session(const Session& other)
    : impl_(std::make_unique<Impl>(other.model(), other.impl_->workspace.threads, other.impl_->states)) {}
Session::Session(Session&& other) noexcept = default;
Session::~Session() = default;

Session& Session::operator=(Session other) noexcept {
  impl_.swap(other.impl_);
  return *this;
}

const Model& Session::model() const { return impl_->model; }

std::vector<Tensor> Session::run(std::span<const Tensor> inputs, std::string_view signature) {
  EntryRunner& runner = impl_->runner(signature);
  return naming_file(model().impl_->path, [&] { return runner.run(impl_->workspace, inputs); });
}

std::vector<StepInfo> Session::profile(std::span<const Tensor> inputs, std::string_view signature) {
  std::vector<StepInfo> steps;
  impl_->workspace.profile = &steps;
  const std::unique_ptr<Workspace, void (*)(Workspace*)> stop(&impl_->workspace,
                                                              [](Workspace* timed) { timed->profile = nullptr; });
  run(inputs, signature);
  return steps;
}

void Session::prepare(std::span<const Shape> shapes, std::string_view signature) {
  EntryRunner& runner = impl_->runner(signature);
  naming_file(model().impl_->path, [&] { runner.prepare(impl_->workspace, shapes); });
}

size_t Session::arena_bytes() const { return impl_->workspace.arena.capacity(); }

std::vector<std::string> Session::state_names() const { return impl_->states.names(); }
Tensor Session::state(std::string_view name) const { return impl_->states.find(name).view().clone(); }
void Session::set_state(std::string_view name, const Tensor& value) { impl_->states.set(name, value); }
void Session::reset_state() { impl_->states.reset(); }

}  // namespace ferrule
