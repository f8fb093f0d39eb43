#pragma once

#include <concepts>
#include <string>

#include "ferrule/backend_tools.h"

namespace ferrule::opencl {

using backend::Node;
using backend::Subgraph;
using backend::Value;

inline void append(std::string& out, std::string_view words) { out += words; }
inline void append(std::string& out, std::integral auto number) { out += std::to_string(number); }

/// The parts, one after another.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// The product of the sizes of axes [begin, end).
inline int64_t product(const Shape& shape, size_t begin, size_t end) {
  return element_count({shape.begin() + begin, shape.begin() + end});
}

/// The number of elements, with a middling number for each free size.
inline double typical_count(const Shape& shape) {
  constexpr double kFreeSize = 64;
  double count = 1;
  for (const int64_t size : shape) count *= size == Axis::kFree ? kFreeSize : static_cast<double>(size);
  return count;
}

inline bool is_float(const ElementType& type) { return type.data_type() <= DataType::Float64; }
/// Floats, and integers that stand for real numbers.
inline bool is_real(const ElementType& type) { return is_float(type) || type.quantization(); }

}  // namespace ferrule::opencl
