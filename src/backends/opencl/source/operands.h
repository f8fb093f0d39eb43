#pragma once

#include <array>
#include <variant>

#include "source/place.h"

// Writes what kernels/common.cl needs to know of an operand. Sizes, strides and scales are arguments, so that operands
// of the same kind share a program.
namespace ferrule::opencl {

/// Stands for two arguments, a buffer and the offset of the first element, which are known once the block is placed.
struct Pointer {
  size_t block;
  int64_t offset;
  int64_t element_bytes;
};
/// Stands for local memory, whose size goes with that of the group.
struct LocalMemory {
  size_t bytes_of_an_item;
};
using Int4 = std::array<int32_t, 4>;
using Int8 = std::array<int32_t, 8>;
using Argument = std::variant<Pointer, LocalMemory, int32_t, float, Int4, Int8>;

/// Kernels count in 32 bits. Fails if the number does not fit.
int32_t narrow(int64_t number);

/// Parameters of a kernel or a function, with their arguments.
struct Parameters {
  /// Returns the name.
  std::string add_int(const std::string& name, int64_t value);
  std::string add_float(const std::string& name, float value);
  void add_pointer(const std::string& name, const Place& place, bool is_written);

  /// These two have commas between.
  std::string declarations;
  std::string names;
  std::vector<Argument> arguments;

 private:
  void declare(const std::string& type, const std::string& name);
};

/// What a load gives.
enum class Reading : uint8_t {
  Stored,
  /// Floats, dequantised if need be.
  Real,
  /// Integers, less the zero point.
  Centered,
};

/// The OpenCL type of an element in memory; empty for a type that the kernels lack.
std::string_view stored_type(DataType type);
/// The OpenCL type of four of them in registers.
std::string lanes_type(DataType type);

/// Adds the operand's parameters, and returns its macros. The columns start at axis `split`.
std::string declare_input(const std::string& name, const Place& place, size_t split, Reading reading,
                          Parameters& parameters);
std::string declare_output(const std::string& name, const Place& place, size_t split, Parameters& parameters);

}  // namespace ferrule::opencl
