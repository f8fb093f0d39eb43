#pragma once

#include <array>
#include <string>
#include <vector>

#include "ferrule/element_type.h"

// Where the operators run, found by compiling a typical node of each.
namespace ferrule::docs {

struct TypeColumn {
  std::string_view title;
  DataType data_type;
  bool quantized = false;
};

inline constexpr std::array<TypeColumn, 10> kTypeColumns{{
    {"float32", DataType::Float32},
    {"float16", DataType::Float16},
    {"float64", DataType::Float64},
    {"q. int8", DataType::Int8, true},
    {"q. uint8", DataType::UInt8, true},
    {"q. int16", DataType::Int16, true},
    {"uint8", DataType::UInt8},
    {"int32", DataType::Int32},
    {"int64", DataType::Int64},
    {"bool", DataType::Bool},
}};
inline constexpr size_t kFloatColumn = 0;
inline constexpr size_t kInt8Column = 3;

inline constexpr std::string_view kRuntime = "runtime";
inline constexpr std::string_view kNotDefined = "-";

struct Placement {
  std::string op;
  /// Such as "Tanh" for Unary; empty if the operator has one form.
  std::string variant;
  /// For each column: the name of a back end, `kRuntime` or `kNotDefined`.
  std::array<std::string, kTypeColumns.size()> places;
};

/// Sorted by operator.
std::vector<Placement> find_placements();

/// Of two places, the one that comes later in the default order of preference.
std::string slower(const std::string& a, const std::string& b);

}  // namespace ferrule::docs
