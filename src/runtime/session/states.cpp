#include <algorithm>
#include <utility>

#include "runtime/session/states.h"

#include "base/fail.h"
#include "runtime/compile/ports.h"
#include "tensor/types.h"

namespace ferrule {

Shape SessionState::shape() const {
  Shape shape = current.binding.shape;
  if (length) shape[2] = *length;
  return shape;
}

Tensor SessionState::view() const {
  const Tensor whole = current.on_host(initial.type());
  return length ? whole.slice(2, 0, *length) : whole;
}

void SessionState::make_dense() {
  if (!length && !current.binding.device_handle) return;
  propose(view());
  commit();
}

void SessionState::propose(const Tensor& value) {
  void* memory = next.resize(value.data_type(), value.shape()).data;
  copy(value.reinterpret(initial.type()), {initial.type(), value.shape(), memory});
}

States::States(const States& other) {
  for (const auto& [name, state] : other.states_) {
    declare(name, state.initial, state.resizable);
    set(name, state.view());
  }
}

SessionState& States::declare(const std::string& name, const Tensor& initial, bool resizable) {
  if (!states_.contains(name)) {
    SessionState fresh{initial, resizable};
    fresh.propose(initial);
    fresh.commit();
    fresh.is_fresh = resizable;
    fresh.next.resize(initial.data_type(), initial.shape());  // So that a reset need not allocate.
    states_.emplace(name, std::move(fresh));
  }
  SessionState& state = find(name);
  require(state.initial.type() == initial.type() && state.initial.rank() == initial.rank(),
          "the entry points disagree on the type or rank of state '", name, "'");
  return state;
}

SessionState& States::find(std::string_view name) {
  const auto entry = states_.find(name);
  if (entry == states_.end()) fail("there is no state '", name, "'; the states are ", names());
  return entry->second;
}

void States::set(std::string_view name, const Tensor& value) {
  SessionState& state = find(name);
  const Tensor& initial = state.initial;
  check_tensor(value, initial.type(), "state", name);
  require(state.resizable ? value.rank() == initial.rank() : value.shape() == initial.shape(), "state '", name,
          "' has shape ", initial.shape(), ", not ", value.shape());
  state.propose(value);
  state.commit();
  // So a copy or a pickle of a session that has not run also takes its batch from its first run.
  const auto* bytes = static_cast<const std::byte*>(state.current.binding.data);
  state.is_fresh = state.resizable && value.shape() == initial.shape() &&
                   std::equal(bytes, bytes + initial.byte_size(), initial.data<const std::byte>());
}

std::vector<std::string> States::names() const {
  std::vector<std::string> names;
  for (const auto& entry : states_) names.push_back(entry.first);
  return names;
}

void States::reset() {
  for (auto& [name, state] : states_) state.propose(state.initial);
  for (auto& [name, state] : states_) {
    state.commit();
    state.is_fresh = state.resizable;
  }
}

void States::shrink() {
  for (auto& [name, state] : states_) {
    state.next = {};
    state.propose(state.view());
    state.current = std::exchange(state.next, {});
    state.length.reset();
  }
}

}  // namespace ferrule
