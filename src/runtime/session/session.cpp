#include "ferrule/session.h"

#include <algorithm>

#include "base/scoped_value.h"
#include "base/thread_pool.h"
#include "runtime/compile/ports.h"
#include "runtime/model/model_impl.h"
#include "runtime/session/entry_runner.h"

namespace ferrule {

class [[gnu::visibility("hidden")]] Session::Impl {
 public:
  Impl(Model loaded, const SessionOptions& options, const States& earlier)
      : model(std::move(loaded)), states(earlier), workspace{options, model.impl_->options.limits} {
    workspace.options.threads = thread_count(options.threads);
  }

  static std::unique_ptr<Impl> make(const Model& model, const SessionOptions& options, const States& earlier) {
    return public_call(model.impl_->path, [&] { return std::make_unique<Impl>(model, options, earlier); });
  }

  /// Does `action` with a signature's runner, as one run.
  template <class Action>
  auto with_runner(std::string_view signature, Action action) {
    const size_t index = model.impl_->find(signature);
    return public_call(model.impl_->path, [&] {
      workspace.watch.start_run();
      if (workspace.watch.holds_too_much() && !is_prepared) [[unlikely]]
        give_memory_back();
      return action(runners[index]);
    });
  }

  /// The main entry point of Model::Impl::with_inputs.
  struct Variant {
    Variant(std::shared_ptr<const Model::Impl> compiled, States& states, Workspace& workspace)
        : model(std::move(compiled)), runner(model->entry_points.front(), states, workspace) {}
    std::shared_ptr<const Model::Impl> model;
    EntryRunner runner;
  };

  Variant& variant_with(const std::vector<std::string>& inputs) {
    std::shared_ptr<const Model::Impl> wanted = model.impl_->with_inputs(inputs);
    if (!variant || variant->model != wanted) variant.emplace(std::move(wanted), states, workspace);
    return *variant;
  }

  Model model;
  States states;
  Workspace workspace;
  std::deque<EntryRunner> runners = new_runners();
  /// For the latest run that overrode optional inputs.
  std::optional<Variant> variant;
  /// It must then never allocate for those shapes, and so keeps its memory.
  bool is_prepared = false;

 private:
  std::deque<EntryRunner> new_runners() {
    std::deque<EntryRunner> made;
    for (const EntryPoint& entry : model.impl_->entry_points) made.emplace_back(entry, states, workspace);
    return made;
  }

  /// The runners hold the plans and every buffer but the arena and the states.
  void give_memory_back() {
    new_runners().swap(runners);
    variant.reset();
    workspace.arena = {};
    workspace.watch = {};
    states.shrink();
  }
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): the model must outlive a failure, whose message names it.
Session::Session(Model model, const SessionOptions& options) : impl_(Impl::make(model, options, States())) {}

Session::Session(const Session& other)
    : impl_(Impl::make(other.model(), other.impl_->workspace.options, other.impl_->states)) {}
Session::Session(Session&& other) noexcept = default;
Session::~Session() = default;

Session& Session::operator=(Session other) noexcept {
  impl_.swap(other.impl_);
  return *this;
}

const Model& Session::model() const { return impl_->model; }

std::vector<Tensor> Session::run(ListView<Tensor> inputs, std::string_view signature) {
  return impl_->with_runner(signature, [&](EntryRunner& runner) { return runner.run(inputs); });
}

NamedTensors Session::run_named(const NamedTensors& inputs, std::string_view signature) {
  return impl_->with_runner(signature, [&](EntryRunner& usual) {
    std::vector<std::string> overridden;
    for (const Port& port : model().optional_inputs()) {
      if (signature.empty() && inputs.contains(port.name)) overridden.push_back(port.name);
    }
    Impl::Variant* variant = overridden.empty() ? nullptr : &impl_->variant_with(overridden);
    EntryRunner& runner = variant ? variant->runner : usual;
    const std::vector<Port>& ports =
        variant ? variant->model->entry_points.front().visible().inputs : model().inputs(signature);
    std::vector<Tensor> ordered(ports.size());
    for (const auto& [name, tensor] : inputs) {
      const std::optional<size_t> position = find_port(ports, name);
      if (!position) fail("there is no input '", name, "'; the inputs are ", names_of(ports));
      ordered[*position] = tensor;
    }
    // Nothing may fail once the run has changed the state, so the names come first.
    const std::vector<Port>& results = model().outputs(signature);
    NamedTensors named;
    for (const Port& result : results) named[result.name];
    const std::vector<Tensor> outputs = runner.run(ordered);
    for (size_t k = 0; k < outputs.size(); ++k) named[results[k].name] = outputs[k];
    return named;
  });
}

void Session::run_into(ListView<Tensor> inputs, ListView<Tensor> outputs, std::string_view signature) {
  impl_->with_runner(signature, [&](EntryRunner& runner) { runner.run_into(inputs, outputs); });
}

std::vector<StepInfo> Session::profile(ListView<Tensor> inputs, std::string_view signature) {
  std::vector<StepInfo> steps;
  const ScopedValue timing(impl_->workspace.profile, &steps);
  run(inputs, signature);
  return steps;
}

void Session::prepare(ListView<Shape> shapes, std::string_view signature) {
  impl_->with_runner(signature, [&](EntryRunner& runner) { runner.prepare(shapes); });
  impl_->is_prepared = true;
}

std::vector<StepInfo> Session::steps() const {
  return public_call(model().impl_->path, [&] { return impl_->runners.front().steps(); });
}

size_t Session::arena_bytes() const { return impl_->workspace.arena.capacity(); }

std::vector<std::string> Session::state_names() const {
  return public_call("", [&] { return impl_->states.names(); });
}

Tensor Session::state(std::string_view name) const {
  return public_call("", [&] { return impl_->states.find(name).view().clone(); });
}

void Session::set_state(std::string_view name, const Tensor& value) {
  public_call("", [&] { impl_->states.set(name, value); });
}

void Session::reset_state() {
  public_call("", [&] { impl_->states.reset(); });
}

}  // namespace ferrule
