#include <benchmark/benchmark.h>

#include "ferrule/ops/elementwise.h"
#include "partition/partition.h"

namespace ferrule {
namespace {

/// Each diamond doubles the number of paths, so a search that follows paths would never end.
Graph chained_diamonds(size_t node_count) {
  Graph graph;
  Value* last = graph.add_input("x", {DataType::Float32, {8}});
  while (graph.node_count() < node_count) {
    last = graph.add(Binary{BinaryKind::Add}, {graph.add(kRelu, {last}), graph.add(Unary{UnaryKind::Neg}, {last})});
  }
  graph.add_output(last);
  graph.tidy();
  return graph;
}

/// One side of each diamond falls back to another back end.
void partition_diamonds(benchmark::State& state) {
  const Graph graph = chained_diamonds(state.range(0));
  std::vector<size_t> backend_of;
  for (const Node* node : graph.nodes()) backend_of.push_back(node->op == Op(kRelu) ? 1 : 0);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(partition(graph, backend_of));
}

void build_diamonds(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(chained_diamonds(state.range(0)));
}

BENCHMARK(partition_diamonds)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(build_diamonds)->Arg(100'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ferrule
