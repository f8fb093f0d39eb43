#pragma once

#include "source/operands.h"

namespace ferrule::opencl {

/// What becomes of a kernel's results: the elementwise operators that are spliced in, and what is stored.
struct Epilogue {
  struct Operand {
    const Value* value;
    /// With the shape of the results.
    Place place;
  };

  /// Only stores the results.
  static Epilogue store(const Place& place) { return {nullptr, place.type(), {}, {}, {{nullptr, place}}}; }

  /// What the kernel computes, and the type that it is rounded to.
  const Value* head;
  ElementType type;
  std::vector<const Node*> chain;
  /// The chain's other inputs.
  std::vector<Operand> reads;
  std::vector<Operand> writes;
};

/// Whether the node is of a kind that a chain can hold.
bool is_elementwise(const Node& node);
/// Of such a node: whether kernels/elementwise.cl has a function for it, with these types.
bool has_function(const Node& node);

/// Adds the parameters, and returns the definitions of OUTPUT and EMIT. `results` says whether the kernel emits real
/// numbers, or what the head's type stores.
std::string declare_epilogue(const Epilogue& epilogue, const Frame& frame, Reading results, Parameters& parameters);

struct Range {
  int32_t lowest;
  int32_t highest;
};
/// Of an integer type of up to 16 bits.
Range range_of(DataType type);

}  // namespace ferrule::opencl
