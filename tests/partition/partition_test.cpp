#include "partition/partition.h"

#include <algorithm>
#include <set>

#include "graph/define_op.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

/// Takes any inputs, some of them left out, and gives two results.
struct Tangle {
  FERRULE_OP(Tangle);
};

void Tangle::infer(Inference& in) const {
  for (int k = 0; k < 2; ++k) in.output(DataType::Float32, {Dim::fresh()});
}
void Tangle::evaluate(const Evaluation& /*io*/) const { fail("its sizes are never known"); }
FERRULE_DEFINE_OP(Tangle);

struct Problem {
  explicit Problem(int seed) {
    Random random(seed);
    Values values{nullptr, graph.constant(floats({}, {1})), graph.add_input("x", {DataType::Float32, {1}})};
    // A short reach makes long chains, and a long one makes wide graphs.
    const int64_t reach = random_int(random, 2, 40);
    for (int64_t count = random_int(random, 1, 60); count > 0; --count) {
      Values inputs(random_int(random, 0, 3));
      for (Value*& input : inputs)
        input = values.rbegin()[random_int(random, 0, std::min<int64_t>(reach, values.size() - 1))];
      for (Value* output : graph.add_node(Tangle{}, inputs)->outputs) values.push_back(output);
    }
    for (Value* value : values) {
      if (value && random() % 5 == 0) graph.add_output(value);
    }
    graph.tidy();
    const int64_t backends = random_int(random, 1, 4);
    while (backend_of.size() < graph.node_count()) backend_of.push_back(random_int(random, 0, backends - 1));
    subgraphs = partition(graph, backend_of);
  }

  Graph graph;
  std::vector<size_t> backend_of;
  std::vector<Subgraph> subgraphs;
};

template <class Check>
void for_random_problems(Check check) {
  for (int seed = 0; seed < 500 && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    check(Problem(seed));
  }
}

using NodeSet = std::set<const Node*>;

bool is_ready(const Node* node, const NodeSet& done) {
  return std::ranges::all_of(node->inputs,
                             [&](Value* in) { return !in || !in->producer || done.contains(in->producer); });
}

TEST(Partition, PutsEachNodeInOneSubgraphOfItsBackEnd) {
  for_random_problems([](const Problem& problem) {
    std::vector<int> homes(problem.graph.node_count());
    for (const Subgraph& subgraph : problem.subgraphs) {
      EXPECT_FALSE(subgraph.nodes.empty());
      for (const Node* node : subgraph.nodes) {
        EXPECT_EQ(problem.backend_of[node->id], subgraph.backend);
        ++homes[node->id];
      }
    }
    EXPECT_EQ(homes, std::vector<int>(homes.size(), 1));
  });
}

TEST(Partition, RunsInOrderAndSoHasNoCycle) {
  for_random_problems([](const Problem& problem) {
    NodeSet done;
    for (const Subgraph& subgraph : problem.subgraphs) {
      for (const Node* node : subgraph.nodes) {
        EXPECT_TRUE(is_ready(node, done));
        done.insert(node);
      }
    }
  });
}

TEST(Partition, StaysWithABackEndWhileItHasAReadyNode) {
  for_random_problems([](const Problem& problem) {
    NodeSet done;
    for (const Subgraph& subgraph : problem.subgraphs) {
      done.insert(subgraph.nodes.begin(), subgraph.nodes.end());
      for (const Node* node : problem.graph.nodes()) {
        EXPECT_FALSE(problem.backend_of[node->id] == subgraph.backend && !done.contains(node) && is_ready(node, done));
      }
    }
  });
}

TEST(Partition, FindsExactlyTheBoundaryTensors) {
  for_random_problems([](const Problem& problem) {
    for (const Subgraph& subgraph : problem.subgraphs) {
      const NodeSet inside(subgraph.nodes.begin(), subgraph.nodes.end());
      std::set<const Value*> read_outside(problem.graph.outputs().begin(), problem.graph.outputs().end());
      for (const Node* node : problem.graph.nodes()) {
        if (!inside.contains(node)) read_outside.insert(node->inputs.begin(), node->inputs.end());
      }
      std::vector<const Value*> inputs;
      std::vector<const Value*> outputs;
      for (const Node* node : subgraph.nodes) {
        for (const Value* in : node->inputs) {
          if (in && !inside.contains(in->producer) && std::ranges::count(inputs, in) == 0) inputs.push_back(in);
        }
        for (const Value* out : node->outputs) {
          if (read_outside.contains(out)) outputs.push_back(out);
        }
      }
      EXPECT_EQ(subgraph.inputs, inputs);
      EXPECT_EQ(subgraph.outputs, outputs);
    }
  });
}

std::string summary(const Problem& problem) {
  std::string out;
  for (const Subgraph& subgraph : problem.subgraphs) {
    out += text("\nback end ", subgraph.backend);
    for (const Node* node : subgraph.nodes) out += text(" node ", node->id);
    for (const Value* input : subgraph.inputs) out += text(" in ", input->id);
    for (const Value* output : subgraph.outputs) out += text(" out ", output->id);
  }
  return out;
}

TEST(Partition, DoesNotDependOnAddresses) {
  for (int seed = 0; seed < 100; ++seed) ASSERT_EQ(summary(Problem(seed)), summary(Problem(seed))) << seed;
}

}  // namespace
}  // namespace ferrule::testing
