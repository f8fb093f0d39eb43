// What a new input size costs a session: planning_bench MODEL, for a model of one image input with a free size.
#include <benchmark/benchmark.h>

#include <cstdio>

#include "ferrule/session.h"

namespace {

void plan_new_sizes(benchmark::State& state, const ferrule::Model& model) {
  ferrule::Session session(model, {.threads = 1});
  // There are far more sizes than the session keeps plans, and the first is the largest, so the arena never grows.
  constexpr int64_t kSides = 24;
  int64_t turn = 0;
  const auto next_shape = [&] {
    ferrule::Shape shape;
    int64_t digits = turn++;
    for (const ferrule::Axis& axis : model.inputs()[0].shape.value()) {
      const bool is_free = axis.size == ferrule::Axis::kFree;
      shape.push_back(!is_free ? axis.size : shape.empty() ? 1 : 32 * (kSides + 2 - digits % kSides));
      if (is_free && shape.size() > 1) digits /= kSides;
    }
    return shape;
  };
  session.prepare({next_shape()});
  for (auto _ : state) session.prepare({next_shape()});
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 2) {
    std::fputs("usage: planning_bench MODEL\n", stderr);
    return 2;
  }
  benchmark::RegisterBenchmark("plan_new_sizes", plan_new_sizes, ferrule::Model::load(argv[1]))
      ->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
}
