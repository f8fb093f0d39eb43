// Optimised runs of random graphs, against the plain evaluation of the graphs as they are written.
//
//   FERRULE_SEEDS=0-99999 random_tests     that range of seeds, or one seed, in place of the quick share
//   FERRULE_PLUGIN=opencl random_tests     that plug-in, in place of the built-in back ends
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <deque>
#include <iostream>

#include "backends/cpu/cpu_backend.h"
#include "backends/plugins/plugin_backend.h"
#include "backends/reference/reference_backend.h"
#include "ops/control_flow.h"
#include "passes/passes.h"
#include "random/guarded_run.h"

namespace ferrule::testing {
namespace {

struct Engine {
  std::string name;
  Backends backends;
};

std::string listing(const Graph& graph) {
  std::string lines = text(graph);
  for (const Node* node : graph.nodes()) {
    for (const Graph* body : bodies_of(*node)) lines += text("A body of %", node->output()->id, ":\n", listing(*body));
  }
  return lines;
}

/// Empty if every engine gives what the sample expects.
std::string first_fault(Sample& sample, uint64_t seed, const std::vector<Engine>& engines) {
  const auto graph = std::make_shared<Graph>(std::move(sample.graph));
  try {
    canonicalize(*graph);
  } catch (const Error& error) {
    return text("in the passes, ", error.what(), "\n");
  }
  for (const Engine& engine : engines) {
    const int threads = std::array{1, 2, 3, 5, 7}[seed++ % 5];
    const std::string fault = run_guarded(sample, graph, engine.backends, threads);
    if (fault.empty()) continue;
    return text("on ", engine.name, " with ", threads, " threads, ", fault, "\nAfter the passes:\n", listing(*graph));
  }
  return {};
}

/// Of the shortest part of a seed's graph that has a fault.
std::string report(uint64_t seed, const std::vector<Engine>& engines) {
  for (int motifs = 0; motifs <= kMostMotifs; ++motifs) {
    Sample sample = generate(seed, motifs);
    const std::string written = listing(sample.graph);
    const std::string fault = first_fault(sample, seed, engines);
    if (!fault.empty()) return text("Seed ", seed, ": ", fault, "As written:\n", written);
  }
  return text("Seed ", seed, ": a fault that did not come again");
}

uint64_t current_seed = 0;
void (*earlier_handler)(int) = nullptr;

/// The access is then made again, and ends the process as it would have.
void name_the_seed(int signal) {
  std::signal(signal, earlier_handler);
  std::cerr << "Seed " << current_seed << ": a stray access\n" << listing(generate(current_seed).graph);
}

std::pair<uint64_t, uint64_t> seed_range() {
  const char* given = std::getenv("FERRULE_SEEDS");
  const std::string range = given ? given : "0-999";
  return {std::stoull(range), std::stoull(range.substr(range.find('-') + 1))};
}

void check_seeds(const std::vector<Engine>& engines) {
  earlier_handler = std::signal(SIGSEGV, name_the_seed);
  const auto [first, last] = seed_range();
  size_t nodes = 0;
  int64_t elements = 0;
  int64_t telling = 0;
  for (current_seed = first; current_seed <= last; ++current_seed) {
    Sample sample = generate(current_seed);
    nodes += sample.graph.node_count();
    for (const Estimates& outputs : sample.outputs) {
      for (const Estimate& output : outputs) {
        elements += output.value.size();
        telling += count_telling(output);
      }
    }
    if (!first_fault(sample, current_seed, engines).empty()) ADD_FAILURE() << report(current_seed, engines);
  }
  std::signal(SIGSEGV, earlier_handler);
  std::cout << text(last - first + 1, " graphs, ", nodes, " nodes, ", elements, " results, of which ", telling,
                    " are finite and tightly bounded\n");
  // Slack that grew out of hand would let anything pass.
  if (last - first >= 100) {
    EXPECT_GT(telling, elements * 9 / 10);
  }
}

TEST(RandomGraphs, AgreeWithThePlainEvaluation) {
  if (const char* plugin = std::getenv("FERRULE_PLUGIN")) {
    LoadOptions options{.backends = {plugin, "cpu", "reference"}};
    if (options.backends[0] == "opencl") options.backend_options[plugin].settings["min_work"] = "0";
    return check_seeds({{plugin, ModelBackends(options).all()}});
  }
  std::vector<Engine> engines{{"reference", {&reference_backend()}}};
  std::deque<GuardedBackend> guarded;
  for (const Isa isa : available_isas()) {
    engines.push_back({text(name_of(isa)), {&guarded.emplace_back(cpu_backend(isa)), &reference_backend()}});
  }
  check_seeds(engines);
}

}  // namespace
}  // namespace ferrule::testing
