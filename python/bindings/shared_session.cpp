#include "shared_session.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/system/threads.h"
#include "records.h"

namespace ferrule::python {
namespace {

int forks = 0;

[[gnu::constructor]] void count_forks() {
  on_fork(nullptr, nullptr, [] { ++forks; });
}

template <class Action>
struct Finally {
  Action action;
  ~Finally() { action(); }
};

std::vector<nb::object> names_of(const std::vector<Port>& ports) {
  std::vector<nb::object> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(lenient_text(port.name));
  return names;
}

[[noreturn]] void fail_on_names(const std::vector<nb::object>& wanted, nb::handle given) {
  nb::list names;
  for (const nb::object& name : wanted) names.append(name);
  throw Error(nb::str("the inputs must be {!r}, not {!r}").format(names, nb::list(given)).c_str());
}

/// Whether the model is a few kernels with few weights, and no loop or custom operator.
bool is_tiny(const Model& model) {
  if (model.weight_bytes() > 16 << 10) return false;
  const std::vector<StepInfo> steps = model.steps();
  const auto is_kernel = [](const StepInfo& step) { return step.backend == "cpu"; };
  return !steps.empty() && steps.size() <= 16 && std::ranges::all_of(steps, is_kernel);
}

bool are_tiny(const std::vector<Tensor>& tensors) {
  return std::ranges::all_of(tensors, [](const Tensor& tensor) { return tensor.size() <= 64; });
}

}  // namespace

SharedSession::SharedSession(const Model& model, int threads)
    : options_{threads, SignalWatch()}, main_(model, options_), is_tiny_(is_tiny(model)) {
  std::vector<std::string> signatures = model.signatures();
  signatures.insert(signatures.begin(), "");
  for (const std::string& name : signatures) {
    entries_.push_back({name, model.inputs(name), names_of(model.inputs(name)), names_of(model.outputs(name))});
    for (const Port& port : model.outputs(name)) {
      entries_.back().output_keys.push_back(port.keys ? nb::list(to_array(port.keys).attr("tolist")()) : nb::list());
    }
  }
}

template <class Action>
auto SharedSession::with_main(Action action, bool is_brief) {
  if (callers_ > 0 && callers_forks_ != forks) {
    throw Error("another thread was using the session when the process forked; make a new session on its model");
  }
  callers_forks_ = forks;
  const std::thread::id self = std::this_thread::get_id();
  if (holder_.load(std::memory_order_relaxed) == self) throw Error("a session cannot be used from inside its own run");
  ++callers_;
  const Finally leave{[&] { --callers_; }};
  std::optional<GilReleased> released;
  if (!is_brief || callers_ > 1) released.emplace();
  const std::lock_guard lock(mutex_);
  holder_.store(self, std::memory_order_relaxed);
  const Finally hand_back{[&] { holder_.store({}, std::memory_order_relaxed); }};
  return action();
}

SharedSession::Entry& SharedSession::entry_for(std::string_view signature) {
  const auto entry = std::ranges::find(entries_, signature, &Entry::signature);
  if (entry == entries_.end()) main_.model().inputs(signature);  // Throws the list of signatures.
  return *entry;
}

void SharedSession::gather_optional(nb::handle given, Inputs& inputs) const {
  for (const Port& port : main_.model().optional_inputs()) {
    const nb::object name = lenient_text(port.name);
    if (PySequence_Contains(given.ptr(), name.ptr()) != 1) continue;
    nb::object& array = inputs.optional_arrays.emplace_back(given[name]);
    inputs.optional[port.name] = to_tensor(array, port.type.data_type(), port.name);
  }
}

std::vector<Tensor> SharedSession::run_on(Session& session, const Inputs& inputs, std::string_view signature) {
  if (inputs.optional.empty()) return session.run(inputs.tensors, signature);
  NamedTensors named = inputs.optional;
  const Model& model = session.model();
  for (size_t k = 0; k < inputs.tensors.size(); ++k) named[model.inputs()[k].name] = inputs.tensors[k];
  const NamedTensors results = session.run_named(named);
  std::vector<Tensor> outputs;
  for (const Port& port : model.outputs()) outputs.push_back(results.at(port.name));
  return outputs;
}

SharedSession::Inputs SharedSession::gather(const Entry& entry, nb::handle given) {
  Inputs inputs = std::move(spent_);
  if (PyList_Check(given.ptr()) || PyTuple_Check(given.ptr())) {
    for (size_t k = 0, count = nb::len(given); k < count; ++k) inputs.arrays.push_back(given[k]);
  } else if (PyDict_Check(given.ptr()) || nb::hasattr(given, "keys")) {
    if (nb::len(given) > entry.inputs.size() && entry.signature.empty()) gather_optional(given, inputs);
    if (nb::len(given) != entry.inputs.size() + inputs.optional.size()) fail_on_names(entry.input_names, given);
    for (const nb::object& name : entry.input_names) {
      if (PySequence_Contains(given.ptr(), name.ptr()) == 0) fail_on_names(entry.input_names, given);
      inputs.arrays.push_back(given[name]);
    }
  } else {
    inputs.arrays.push_back(nb::borrow(given));
  }

  // The session reports a wrong count.
  for (size_t k = 0; k < inputs.arrays.size(); ++k) {
    const bool expected = k < entry.inputs.size();
    inputs.tensors.push_back(
        expected ? to_tensor(inputs.arrays[k], entry.inputs[k].type.data_type(), entry.inputs[k].name) : Tensor());
  }
  return inputs;
}

std::vector<Tensor> SharedSession::run_on_spare(const Inputs& inputs, std::string_view signature) {
  if (spares_.empty()) spares_.emplace_back(main_.model(), options_);
  std::list<Session> borrowed;
  borrowed.splice(borrowed.begin(), spares_, spares_.begin());
  const Finally hand_back{[&] { spares_.splice(spares_.begin(), borrowed); }};
  const GilReleased released;
  return run_on(borrowed.front(), inputs, signature);
}

template <class Take>
void SharedSession::run_entry(Entry& entry, nb::handle given, Take take) {
  const std::string_view signature = entry.signature;
  Inputs inputs = gather(entry, given);
  std::vector<Tensor> outputs;
  if (callers_ > 0 && entry.stateless) {
    outputs = run_on_spare(inputs, signature);
  } else {
    const auto run_main = [&] {
      outputs = run_on(main_, inputs, signature);
      return main_.state_names().empty();
    };
    entry.stateless = with_main(run_main, entry.was_brief && are_tiny(inputs.tensors) && inputs.optional.empty());
    entry.was_brief = is_tiny_ && signature.empty() && are_tiny(outputs);
  }
  inputs.arrays.clear();
  inputs.tensors.clear();
  inputs.optional_arrays.clear();
  inputs.optional.clear();
  spent_ = std::move(inputs);

  for (size_t k = 0; k < outputs.size(); ++k) {
    const nb::list& keys = entry.output_keys[k];
    take(k, keys.size() > 0 ? to_maps(outputs[k], keys) : to_array(outputs[k]));
  }
}

nb::dict SharedSession::run(nb::handle given, std::string_view signature) {
  Entry& entry = entry_for(signature);
  nb::dict named;
  run_entry(entry, given, [&](size_t position, const nb::object& output) {
    if (PyDict_SetItem(named.ptr(), entry.output_names[position].ptr(), output.ptr()) < 0) throw nb::python_error();
  });
  return named;
}

nb::list SharedSession::run_in_order(nb::handle given, const StopFlag* stop) {
  const Finally restore{[outer = std::exchange(current_stop_flag, stop)] { current_stop_flag = outer; }};
  nb::list outputs;
  run_entry(entries_.front(), given, [&](size_t /*position*/, const nb::object& output) { outputs.append(output); });
  return outputs;
}

std::vector<StepInfo> SharedSession::profile(nb::handle given, std::string_view signature) {
  const Inputs inputs = gather(entry_for(signature), given);
  if (!inputs.optional.empty()) throw Error("a profile takes no optional inputs");
  return with_main([&] { return main_.profile(inputs.tensors, signature); });
}

void SharedSession::prepare(const std::vector<std::vector<int64_t>>& shapes, std::string_view signature) {
  with_main([&] { main_.prepare(std::vector<Shape>(shapes.begin(), shapes.end()), signature); });
}

size_t SharedSession::arena_bytes() {
  return with_main([&] { return main_.arena_bytes(); });
}

nb::dict SharedSession::state() {
  const NamedTensors states = with_main([&] {
    NamedTensors copies;
    for (const std::string& name : main_.state_names()) copies[name] = main_.state(name);
    return copies;
  });
  nb::dict named;
  for (const auto& [name, tensor] : states) named[lenient_text(name)] = to_array(tensor);
  return named;
}

void SharedSession::set_state(const std::string& name, nb::object value) {
  const Tensor tensor = to_tensor(value, with_main([&] { return main_.state(name).data_type(); }), name);
  with_main([&] { main_.set_state(name, tensor); });
}

void SharedSession::reset_state() {
  with_main([&] { main_.reset_state(); });
}

}  // namespace ferrule::python
