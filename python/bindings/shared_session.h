#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "arrays.h"
#include "ferrule/session.h"
#include "gil.h"

namespace ferrule::python {

/// A session that any number of Python threads may call. They take turns if the model has state, and otherwise each
/// gets a session of its own. The GIL guards everything but the main session.
class SharedSession {
 public:
  SharedSession(const Model& model, int threads);

  nb::dict run(nb::handle inputs, std::string_view signature);
  /// The same in the model's order. `stop` may be null.
  nb::list run_in_order(nb::handle inputs, const StopFlag* stop);
  std::vector<StepInfo> profile(nb::handle inputs, std::string_view signature);
  void prepare(const std::vector<std::vector<int64_t>>& shapes, std::string_view signature);
  size_t arena_bytes();

  nb::dict state();
  void set_state(const std::string& name, nb::object value);
  void reset_state();

 private:
  /// A signature's ports, with their names ready as Python strings.
  struct Entry {
    std::string signature;
    const std::vector<Port>& inputs;
    std::vector<nb::object> input_names;
    std::vector<nb::object> output_names;
    /// For an output that is a list of maps; empty for the others.
    std::vector<nb::list> output_keys;
    /// Known only after a run, since some models are not compiled before.
    bool stateless = false;
    /// Whether the last run was of a tiny model and gave tiny results.
    bool was_brief = false;
  };
  struct Inputs {
    std::vector<nb::object> arrays;
    std::vector<Tensor> tensors;
    /// Those that override the file's own values.
    std::vector<nb::object> optional_arrays;
    NamedTensors optional;
  };

  Entry& entry_for(std::string_view signature);
  /// Hands each output to `take`, with its position.
  template <class Take>
  void run_entry(Entry& entry, nb::handle inputs, Take take);
  Inputs gather(const Entry& entry, nb::handle inputs);
  void gather_optional(nb::handle given, Inputs& inputs) const;
  static std::vector<Tensor> run_on(Session& session, const Inputs& inputs, std::string_view signature);
  std::vector<Tensor> run_on_spare(const Inputs& inputs, std::string_view signature);
  /// Waits for the main session, and does `action` with it and without the GIL. A brief action that need not wait
  /// keeps the GIL, since handing that over would take longer.
  template <class Action>
  auto with_main(Action action, bool is_brief = false);

  SessionOptions options_;
  Session main_;
  bool is_tiny_;
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  /// The calls that hold the main session or wait for it.
  int callers_ = 0;
  /// How many forks had led to the process that they are in.
  int callers_forks_ = 0;
  /// A list, so that handing one back cannot fail.
  std::list<Session> spares_;
  std::vector<Entry> entries_;
  /// Emptied after a run, and kept for its capacity.
  Inputs spent_;
};

}  // namespace ferrule::python
