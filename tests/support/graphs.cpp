#include "support/graphs.h"

#include <algorithm>
#include <cmath>

#include "graph/evaluate.h"
#include "tensor/types.h"

namespace ferrule::testing {

int64_t random_int(Random& random, int64_t lowest, int64_t highest) {
  return std::uniform_int_distribution<int64_t>(lowest, highest)(random);
}

Tensor random_tensor(Random& random, const ElementType& type, const Shape& shape) {
  const IntegerRange range = range_of(type.data_type());
  Ints numbers(element_count(shape));
  if (!is_float(type.data_type())) {
    for (int64_t& number : numbers) {
      number = random_int(random, std::max<int64_t>(range.lowest, -32768), std::min<int64_t>(range.highest, 65535));
    }
    return tensor_of_integers(type, shape, numbers);
  }
  Reals values(numbers.size());
  for (double& value : values) value = static_cast<double>(random()) * 0x1p-31 - 1;
  return tensor_of_reals(type, shape, values);
}

Tensor floats(const Shape& shape, const Reals& values) { return tensor_of_reals(DataType::Float32, shape, values); }
Tensor int64s(const Shape& shape, const Ints& values) { return tensor_of_integers(DataType::Int64, shape, values); }

Value* input_like(Graph& graph, const Tensor& example) {
  return graph.add_input(text("input", graph.inputs().size()), {example.type(), Dims(example.shape())});
}

Tensors evaluate_op(const Op& op, const Tensors& inputs, const std::vector<ElementType>& types) {
  Graph graph;
  Values operands;
  for (const Tensor& input : inputs) operands.push_back(input ? graph.constant(input) : nullptr);
  Tensors outputs;
  for (Value* output : graph.add_node(op, operands, types)->outputs) outputs.push_back(fold(output));
  return outputs;
}

::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure() << text("got ", actual.type(), actual.shape(), ", expected ", expected.type(),
                                                 expected.shape());
  }
  if (!is_real(expected.type()) && integers(actual) != integers(expected)) tolerance = -1;
  const Reals got = reals(actual);
  const Reals want = reals(expected);
  double largest = 0;
  for (const double value : want) largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  for (size_t i = 0; i < want.size(); ++i) {
    const bool same = got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (!same && !(std::fabs(got[i] - want[i]) <= tolerance * largest)) {
      return ::testing::AssertionFailure()
             << text("element ", i, " of ", expected.shape(), " is ", got[i], ", expected ", want[i]);
    }
  }
  return tolerance < 0 ? ::testing::AssertionFailure() << "integers differ" : ::testing::AssertionSuccess();
}

::testing::AssertionResult matches(const Tensors& actual, const Tensors& expected, double tolerance) {
  if (actual.size() != expected.size()) return ::testing::AssertionFailure() << "the number of tensors differs";
  for (size_t k = 0; k < expected.size(); ++k) {
    if (auto result = matches(actual[k], expected[k], tolerance); !result) return result << ", in tensor " << k;
  }
  return ::testing::AssertionSuccess();
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  ADD_FAILURE() << "no Error was thrown";
  return {};
}

}  // namespace ferrule::testing
