#pragma once

#include "runtime/compile/program.h"

namespace ferrule {

/// Gives each node to the runtime or to the first back end that supports it, and has the back ends compile theirs.
/// Returns the tasks in running order.
std::vector<Task> assign_tasks(const Graph& graph, const Backends& backends, CompileOptions options);

}  // namespace ferrule
