#pragma once

#include <map>
#include <string>

#include "runtime/run/execution.h"

namespace ferrule {

/// A tensor that lasts from run to run. A run reads `current` and writes `next`, and only a run that succeeds swaps
/// them. Or it updates `current` in place, and one that fails undoes that. If a device does all the work on it, both
/// are in that device's memory after the first run.
struct SessionState {
  Tensor initial;
  /// Whether the shape may differ from the initial one.
  bool resizable = false;
  /// Whether it is resizable and as it started: zeros, whose shape the next run decides.
  bool is_fresh = false;
  HeldTensor current;
  HeldTensor next;
  /// For a KV cache that has room to spare: how much of axis 2 is in use.
  std::optional<int64_t> length;

  Shape shape() const;
  /// A copy if it is on a device.
  Tensor view() const;
  /// Copies `value`, which must have the state's data type, to `next`.
  void propose(const Tensor& value);
  void commit() {
    std::swap(current, next);
    is_fresh = false;
    length.reset();
  }
  /// Gives up the room to spare, and brings it to the host.
  void make_dense();
};

/// A session's states, by name. They do not move in memory.
class States {
 public:
  States() = default;
  States(const States& other);
  States& operator=(const States&) = delete;

  /// The state of that name, which starts as `initial` if it is new.
  SessionState& declare(const std::string& name, const Tensor& initial, bool resizable);
  /// Fails, and lists the states, if there is none of that name.
  SessionState& find(std::string_view name);
  void set(std::string_view name, const Tensor& value);
  std::vector<std::string> names() const;
  void reset();
  /// Gives back the memory that the present values do not need.
  void shrink();

 private:
  std::map<std::string, SessionState, std::less<>> states_;
};

}  // namespace ferrule
