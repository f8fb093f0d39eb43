#include "runtime/states.h"

#include "base/fail.h"
#include "runtime/ports.h"
#include "tensor/types.h"

namespace ferrule {

void SessionState::assign(const Tensor& value) {
  current.resize(value.data_type(), value.shape());
  copy(value.reinterpret(initial.type()), view());
}

States::States(const States& other) {
  for (const auto& [name, state] : other.states_) declare(name, state.initial, state.resizable).assign(state.view());
}

SessionState& States::declare(const std::string& name, const Tensor& initial, bool resizable) {
  const auto [entry, is_new] = states_.try_emplace(name, SessionState{initial, resizable});
  SessionState& state = entry->second;
  if (is_new) state.assign(initial);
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
  state.assign(value);
}

std::vector<std::string> States::names() const {
  std::vector<std::string> names;
  for (const auto& entry : states_) names.push_back(entry.first);
  return names;
}

void States::reset() {
  for (auto& [name, state] : states_) state.assign(state.initial);
}

}  // namespace ferrule
