#pragma once

#include "support/graphs.h"

// Holding the CPU back end against the reference.
namespace ferrule::testing {

/// A graph being built from seeded random numbers, and the inputs that go with it.
class Trial {
 public:
  explicit Trial(unsigned seed) : random(seed) {}

  int64_t between(int64_t lowest, int64_t highest) { return random_int(random, lowest, highest); }
  bool chance(int one_in = 2) { return between(1, one_in) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  Value* input(const Tensor& tensor);
  Value* input(const ElementType& type, const Shape& shape) { return input(random_tensor(random, type, shape)); }
  Value* constant(const ElementType& type, const Shape& shape) {
    return graph.constant(random_tensor(random, type, shape));
  }
  /// An input whose axes between the first and the last are free.
  Value* free_input(const ElementType& type, const Shape& shape);
  /// An input that reaches its reader as a slice of wider rows.
  Value* strided_input(const ElementType& type, Shape shape);
  /// A type of 8 or 16 bits with a random zero point, whose range is about `span` wide.
  ElementType quantized(DataType type, float span);

  Random random;
  Graph graph;
  Tensors inputs;
};

struct Allowance {
  /// For floats, relative to the largest expected magnitude.
  double tolerance = 0;
  /// For quantised results.
  int64_t steps = 0;
  /// Whether the CPU back end runs with Precision::Fast, and then once more with bfloat16 emulated.
  bool is_fast = false;
};

/// For each seed below `count`, runs the graph that `build` makes and gives outputs to: on the reference back end, and
/// on the CPU back end alone with every instruction set that this processor has and with 1 to 3 threads.
void compare_with_reference(unsigned count, Allowance allowance, const std::function<void(Trial&)>& build);
/// The same with Precision::Fast, on kernels that multiply 16-bit floats: this processor's if it has them, and an
/// emulation of bfloat16. Each result must be as close as the rounding of its own operands allows.
void compare_halves_with_reference(unsigned count, const std::function<void(Trial&)>& build);

}  // namespace ferrule::testing
