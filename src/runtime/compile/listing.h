#pragma once

#include "formats/model_file.h"
#include "runtime/compile/program.h"

// What the public API tells of a graph and of a program.
namespace ferrule {

/// The file's nodes, in a graph that has been through name_tensors and no pass.
std::vector<NodeInfo> list_nodes(const Graph& graph);

StepInfo describe(const Task& task);
/// One of the steps within a plug-in's task.
StepInfo describe(const Task& task, const InnerStep& step);
/// Those of nested graphs follow their control flow.
std::vector<StepInfo> list_steps(const Program& program, const Signature& signature);
/// Corrects `info` if the step's back end has left its sizes to the reference.
void note_fallback(StepInfo& info, const Step& step);

}  // namespace ferrule
