#pragma once

#include <random>
#include <string>
#include <vector>

#include "ferrule/builder.h"

namespace ferrule::cli {

using Term = Builder::Value;

/// A small model being built from seeded random choices.
class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed) {}

  int64_t between(int64_t lowest, int64_t highest) {
    return lowest + static_cast<int64_t>(random_() % (highest - lowest + 1));
  }
  bool chance(int64_t one_in = 2) { return between(1, one_in) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// A multiple of four half of the time, since kernels tend to have a path for those.
  int64_t channels(int64_t most = 20) { return chance() ? 4 * between(1, most / 4) : between(1, most); }
  Shape shape(int64_t least_rank, int64_t most_rank);
  /// A type of 8 bits with a random zero point, whose range is about `span` wide.
  ElementType quantized(float span = 2);
  /// Float32, or now and then float16 or 8 bits.
  ElementType real_type();

  /// Floats are from -1 to 1, and integers cover the range of a byte.
  Tensor tensor(const ElementType& type, const Shape& shape);
  /// Every free size is the same, and changes from run to run.
  Term input(const ElementType& type, const Shape& shape);
  Term constant(const ElementType& type, const Shape& shape) { return builder.constant(tensor(type, shape)); }
  Term input_or_constant(const ElementType& type, const Shape& shape);
  /// An input that may reach its reader through a slice or a transpose.
  Term strided_input(const ElementType& type, const Shape& shape);
  Term transposed(const Term& x, size_t a, size_t b);
  Term add(const Op& op, ListView<Term> inputs) { return builder.add(op, inputs); }
  void keep(const Term& output) { builder.output(std::to_string(outputs_++), output); }

  /// New elements for the inputs.
  std::vector<Tensor> inputs();

  Builder builder;

 private:
  std::mt19937 random_;
  std::vector<Term> inputs_;
  size_t outputs_ = 0;
};

/// A family of trials.
struct Case {
  std::string name;
  void (*build)(Trial&);
  /// By how many steps a quantised result may differ from the reference's.
  int steps = 1;
};

const std::vector<Case>& conformance_cases();

}  // namespace ferrule::cli
