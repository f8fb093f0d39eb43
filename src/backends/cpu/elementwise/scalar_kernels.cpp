#include "backends/cpu/elementwise/scalar_kernels.h"

#include <cmath>
#include <cstring>
#include <functional>

#include "base/half.h"
#include "ops/integers.h"

namespace ferrule::cpu {
namespace {

/// Any byte but 0 is true.
struct Flag {
  uint8_t byte;
};

struct Half {
  uint16_t bits;
};

/// One element that stands for a whole row.
template <class T>
struct Repeated {
  T value;
  T operator[](int64_t /*column*/) const { return value; }
};

template <class T>
const T* row_of(const MapInput& input, int64_t row) {
  return reinterpret_cast<const T*>(input.data + row * input.stride);
}

/// Calls `use` with a row that can be indexed by column.
template <class T, class Use>
void with_row(const MapInput& input, int64_t row, Use use) {
  if (input.repeats) {
    use(Repeated<T>{*row_of<T>(input, row)});
  } else {
    use(row_of<T>(input, row));
  }
}

/// Compilers turn runs of a fixed length into vector instructions, as long as no store can touch an operand.
template <class Function, class... Rows>
void fill_row(const Map& map, int64_t row, Function function, Rows... operands) {
  constexpr int kRun = 16;
  using Result = decltype(function(operands[0]...));
  auto* out = reinterpret_cast<Result*>(map.out.data + row * map.out.stride);
  const int64_t columns = map.columns;
  int64_t c = 0;
  for (; c + kRun <= columns; c += kRun) {
    Result run[kRun];
    for (int i = 0; i < kRun; ++i) run[i] = function(operands[c + i]...);
    std::memcpy(out + c, run, sizeof run);
  }
  for (; c < columns; ++c) out[c] = function(operands[c]...);
}

/// A lone operand repeats only in rows of one column.
template <class T, class Function>
void map_unary(const Map& map, Function function) {
  for (int64_t r = 0; r < map.rows; ++r) fill_row(map, r, function, row_of<T>(map.in[0], r));
}

template <class T, class Function>
void map_binary(const Map& map, Function function) {
  for (int64_t r = 0; r < map.rows; ++r) {
    if (map.in[0].repeats) {
      fill_row(map, r, function, Repeated<T>{*row_of<T>(map.in[0], r)}, row_of<T>(map.in[1], r));
    } else {
      with_row<T>(map.in[1], r, [&](auto b) { fill_row(map, r, function, row_of<T>(map.in[0], r), b); });
    }
  }
}

/// Compilers make vectors of bytes, but not of bools.
template <class T>
auto as_stored(T value) {
  return static_cast<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>(value);
}

template <class T, class Function>
MapKernel unary(Function /*function*/) {
  return [](const Map& map) { map_unary<T>(map, [](T x) { return as_stored(Function{}(x)); }); };
}

template <class T, class Function>
MapKernel binary(Function /*function*/) {
  return [](const Map& map) { map_binary<T>(map, [](T a, T b) { return as_stored(Function{}(a, b)); }); };
}

template <class T>
MapKernel comparison(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::Equal: return binary<T>(std::equal_to<>{});
    case BinaryKind::NotEqual: return binary<T>(std::not_equal_to<>{});
    case BinaryKind::Less: return binary<T>(std::less<>{});
    case BinaryKind::LessEqual: return binary<T>(std::less_equal<>{});
    default: return nullptr;
  }
}

/// Any function of two real numbers, with a call for each element.
template <class T>
void any_real_binary(const Map& map) {
  map_binary<T>(map, [&op = *static_cast<const Binary*>(map.constants->extra)](T a, T b) {
    return static_cast<T>(op.apply(a, b));
  });
}

/// Any function of two integers, with a call for each element.
template <class T, class Result>
void any_integer_binary(const Map& map) {
  map_binary<T>(map, [kind = static_cast<const Binary*>(map.constants->extra)->kind](T a, T b) {
    return static_cast<Result>(apply_to_integers(kind, a, b, std::is_signed_v<T>));
  });
}

template <class T>
MapKernel narrow_binary(BinaryKind kind) {
  return Binary{kind}.compares() ? any_integer_binary<T, uint8_t> : any_integer_binary<T, T>;
}

template <class T>
MapKernel wide_binary(BinaryKind kind, MapKernel arithmetic) {
  return Binary{kind}.compares() ? comparison<T>(kind) : arithmetic;
}

MapKernel flag_binary(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::Min:
    case BinaryKind::And: return binary<uint8_t>([](uint8_t a, uint8_t b) { return std::min(a, b) != 0; });
    case BinaryKind::Max:
    case BinaryKind::Or: return binary<uint8_t>([](uint8_t a, uint8_t b) { return std::max(a, b) != 0; });
    case BinaryKind::Equal: return binary<uint8_t>([](uint8_t a, uint8_t b) { return (a == 0) == (b == 0); });
    case BinaryKind::Xor:
    case BinaryKind::NotEqual: return binary<uint8_t>([](uint8_t a, uint8_t b) { return (a == 0) != (b == 0); });
    default: return nullptr;
  }
}

template <class T>
auto value_of(T stored) {
  if constexpr (std::is_same_v<T, Flag>) {
    return stored.byte != 0;
  } else if constexpr (std::is_same_v<T, Half>) {
    return float16_to_float(stored.bits);
  } else {
    return stored;
  }
}

/// As `copy` converts: floats saturate, and integers wrap round.
template <class To, class From>
To converted_to(From value) {
  if constexpr (std::is_same_v<To, Flag>) {
    return {value != 0};
  } else if constexpr (std::is_same_v<To, Half>) {
    return {to_float16(static_cast<double>(value))};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? 0 : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class Use>
MapKernel with_type(DataType type, Use use) {
  switch (type) {
    case DataType::Float32: return use(float{});
    case DataType::Float16: return use(Half{});
    case DataType::Float64: return use(double{});
    case DataType::Int8: return use(int8_t{});
    case DataType::UInt8: return use(uint8_t{});
    case DataType::Int16: return use(int16_t{});
    case DataType::Int32: return use(int32_t{});
    case DataType::Int64: return use(int64_t{});
    case DataType::Bool: return use(Flag{});
    default: return nullptr;
  }
}

template <class T, DataType Type>
void any_integer_unary(const Map& map) {
  map_unary<T>(map, [&op = *static_cast<const Unary*>(map.constants->extra)](T x) {
    const std::optional<int64_t> exact = apply_to_integer(op, x, Type);
    return exact ? static_cast<T>(*exact) : converted_to<T>(op.apply(static_cast<double>(x)));
  });
}

template <class T>
void any_real_unary(const Map& map) {
  map_unary<T>(map,
               [&op = *static_cast<const Unary*>(map.constants->extra)](T x) { return static_cast<T>(op.apply(x)); });
}

template <class T>
void choose(const Map& map) {
  const auto pick = [](uint8_t condition, T yes, T no) { return condition ? yes : no; };
  for (int64_t r = 0; r < map.rows; ++r) {
    with_row<uint8_t>(map.in[0], r, [&](auto condition) {
      with_row<T>(map.in[1], r, [&](auto yes) {
        with_row<T>(map.in[2], r, [&](auto no) { fill_row(map, r, pick, condition, yes, no); });
      });
    });
  }
}

}  // namespace

MapKernel scalar_unary(const Unary& op, DataType type) {
  using enum DataType;
  switch (type) {
    case Float32:
      return op.kind == UnaryKind::IsNan ? unary<float>([](float x) { return std::isnan(x) ? 1.0F : 0.0F; })
                                         : any_real_unary<float>;
    case Float64: return any_real_unary<double>;
    case Int8: return any_integer_unary<int8_t, Int8>;
    case UInt8: return any_integer_unary<uint8_t, UInt8>;
    case Int32: return any_integer_unary<int32_t, Int32>;
    case Int64: return any_integer_unary<int64_t, Int64>;
    case Bool: return op.kind == UnaryKind::Not ? unary<uint8_t>(std::logical_not<>{}) : nullptr;
    default: return nullptr;
  }
}

void zero_nans(const Map& map) {
  map_unary<float>(map, [](float x) { return std::isnan(x) ? 0 : x; });
}

MapKernel scalar_binary(BinaryKind kind, DataType type) {
  switch (type) {
    case DataType::Float32: return wide_binary<float>(kind, any_real_binary<float>);
    case DataType::Float64: return wide_binary<double>(kind, any_real_binary<double>);
    case DataType::Int8: return narrow_binary<int8_t>(kind);
    case DataType::UInt8: return narrow_binary<uint8_t>(kind);
    case DataType::Int32: return wide_binary<int32_t>(kind, any_integer_binary<int32_t, int32_t>);
    case DataType::Int64: return wide_binary<int64_t>(kind, any_integer_binary<int64_t, int64_t>);
    case DataType::Bool: return flag_binary(kind);
    default: return nullptr;
  }
}

MapKernel scalar_cast(DataType from, DataType to) {
  return with_type(from, [&]<class From>(From /*type*/) {
    return with_type(to, []<class To>(To /*type*/) {
      return unary<From>([](From stored) { return converted_to<To>(value_of(stored)); });
    });
  });
}

MapKernel scalar_select(int64_t size) {
  return size == 1 ? choose<uint8_t> : size == 2 ? choose<uint16_t> : size == 4 ? choose<uint32_t> : choose<uint64_t>;
}

}  // namespace ferrule::cpu
