#pragma once

#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/work.h"

namespace ferrule::cpu {

/// Builds one step out of several, which pass their results on through its scratch memory.
class Sequence {
 public:
  /// A view of one of the step's operands, or of a temporary.
  struct Place {
    enum class Base : uint8_t { Input, Output, Scratch, Constant } base;
    /// The operand's position, or the temporary's offset.
    int64_t index;
    /// Its offset counts from the base's first element.
    Tensor view;

    Place with(Tensor other) const { return {base, index, std::move(other)}; }
  };

  Sequence(const Kernels& kernels, const Planning& planning) : kernels_(kernels), planning_(planning) {}

  Place input(size_t index = 0) const;
  Place output(size_t index = 0) const;
  Place temporary(const ElementType& type, const Shape& shape);
  static Place constant(Tensor tensor) { return {Place::Base::Constant, 0, std::move(tensor)}; }

  void add(FunctionRef<Step(const Planning&)> plan, std::vector<Place> inputs, const std::vector<Place>& outputs);
  /// The chain must outlive the step.
  void add(const Chain& chain, std::vector<Place> inputs, const Place& output);
  void copy(const Place& from, const Place& to);
  Step finish() &&;

 private:
  struct Part {
    Step step;
    /// The inputs, then the outputs.
    std::vector<Place> operands;
    size_t input_count;
  };

  const Kernels& kernels_;
  const Planning& planning_;
  Regions temporaries_;
  std::vector<Part> parts_;
};

/// Lets a finished draft that plans for float32 take quantised and float16 operands too, converted on the way.
void convert_operands_to_floats(Draft& draft);
/// The refusal that goes with that: the node's first `count` inputs and its outputs must be like floats.
std::string refusal_unless_like_floats(const Node& node, size_t count = -1);

}  // namespace ferrule::cpu
