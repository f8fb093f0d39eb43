#include "backends/built_in.h"
#include "passes/passes.h"
#include "runtime/run/execution.h"
#include "support/graphs.h"

namespace ferrule::testing {

Tensors run_graph(Graph graph, const Tensors& inputs, const Backends& backends, int threads, bool halves) {
  graph.tidy();
  const Program program = compile(std::make_shared<Graph>(std::move(graph)), backends, {halves, threads});
  Tensors dense;
  std::vector<Binding> bindings;
  for (const Tensor& input : inputs) bindings.push_back({input.shape(), dense.emplace_back(input.contiguous()).data()});

  Workspace workspace{.options = {.threads = threads}};
  Execution execution(program);
  Tensors outputs(program.graph->outputs().size());
  execution.run(workspace, bindings, [&](size_t index, const Shape& shape) {
    outputs[index] = Tensor(program.graph->outputs()[index]->type, shape);
    return Binding{shape, outputs[index].data()};
  });
  return outputs;
}

Tensors run_graph(Graph graph, const Tensors& inputs, const RunOptions& options) {
  if (options.canonicalize) canonicalize(graph);
  return run_graph(std::move(graph), inputs, find_backends(options.backends), options.threads);
}

}  // namespace ferrule::testing
