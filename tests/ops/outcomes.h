#pragma once

#include "support/graphs.h"

// One-line checks of what an operator makes of its inputs.
namespace ferrule::testing {

inline Tensor result_of(const Op& op, const Tensors& inputs, const std::vector<ElementType>& types = {}) {
  return evaluate_op(op, inputs, types)[0];
}

/// Whether the first output has this shape and these real values, whatever its type.
inline ::testing::AssertionResult gives(const Op& op, const Tensors& inputs, const Shape& shape, const Reals& values,
                                        double tolerance = 0) {
  return matches(converted(result_of(op, inputs), DataType::Float64), tensor_of_reals(DataType::Float64, shape, values),
                 tolerance);
}

/// Whether `action` fails with a message that includes `words`.
inline ::testing::AssertionResult refuses(const std::function<void()>& action, std::string_view words) {
  const std::string message = error_of(action);
  if (message.find(words) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the message is: " << message;
}

inline ::testing::AssertionResult refuses(const Op& op, const Tensors& inputs, std::string_view words) {
  return refuses([&] { evaluate_op(op, inputs); }, words);
}

inline Tensor int_list(const Ints& values) { return int64s({std::ssize(values)}, values); }
inline Tensor float_list(const Reals& values) { return floats({std::ssize(values)}, values); }

/// Floats that count up from 1.
inline Tensor counting(const Shape& shape) {
  return tensor_of_integers(DataType::Float32, shape, iota(1, element_count(shape) + 1));
}

/// An input whose sizes may be symbols.
inline Value* free_input(Graph& graph, const Dims& shape, DataType type = DataType::Float32) {
  return graph.add_input("x", {type, shape});
}

}  // namespace ferrule::testing
