#pragma once

#include "runtime/models.h"

namespace ferrule::testing {

enum class Compiling : uint8_t { AtLoad, AtFirstRun };

/// What the custom operator of an eventful model does besides copying its input.
struct Hooks {
  std::function<void()> infer = [] {};
  std::function<void()> run = [] {};
};

/// A model with something of everything that a fault could leave half done: packed weights, a custom operator, a loop,
/// a size that depends on data, and two states, of which one grows and the other is written early in the run.
Model eventful_model(LoadOptions options = {}, Compiling compiling = Compiling::AtLoad, const Hooks& hooks = {});
/// The same for the same `rows`. From 16 on, they repay a second thread.
Tensor eventful_input(int64_t rows);

Tensors states_of(const Session& session);

}  // namespace ferrule::testing
