#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "graph/graph.h"
#include "tensor/elements.h"

namespace ferrule {
class Backend;
}

// Building, running and comparing graphs in tests.
namespace ferrule::testing {

using Random = std::mt19937;
using Tensors = std::vector<Tensor>;

/// In [lowest, highest].
int64_t random_int(Random& random, int64_t lowest, int64_t highest);
/// Floats in [-1, 1]; integers over the whole range of their type, up to 16 bits.
Tensor random_tensor(Random& random, const ElementType& type, const Shape& shape);
Tensor floats(const Shape& shape, const Reals& values);
Tensor int64s(const Shape& shape, const Ints& values);

/// Adds an input with the type and shape of `example`.
Value* input_like(Graph& graph, const Tensor& example);

/// Runs one operator's shape rule and plain evaluation. `types` override those of the first outputs.
Tensors evaluate_op(const Op& op, const Tensors& inputs, const std::vector<ElementType>& types = {});

struct RunOptions {
  std::vector<std::string> backends = {"reference"};
  bool canonicalize = false;
  int threads = 1;
};
/// Compiles a graph, and runs it through the planner as a session would.
Tensors run_graph(Graph graph, const Tensors& inputs, const RunOptions& options = {});
Tensors run_graph(Graph graph, const Tensors& inputs, const std::vector<const Backend*>& backends, int threads,
                  bool halves = false);

/// The same type and shape, and real values within `tolerance` times the largest expected magnitude. NaN matches NaN.
::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, double tolerance = 0);
::testing::AssertionResult matches(const Tensors& actual, const Tensors& expected, double tolerance = 0);

/// The message of the Error that `action` throws; fails the test if it throws none.
std::string error_of(const std::function<void()>& action);

}  // namespace ferrule::testing
