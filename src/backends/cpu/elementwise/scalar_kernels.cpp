#include "backends/cpu/elementwise/scalar_kernels.h"

#include <cmath>
#include <functional>

#include "tensor/half.h"

namespace ferrule::cpu {
namespace {

/// Any byte but 0 is true.
struct Flag {
  uint8_t byte;
};

struct Half {
  uint16_t bits;
};

template <class T>
T element(const MapInput& input, int64_t row, int64_t column) {
  return reinterpret_cast<const T*>(input.data + row * input.stride)[input.repeats ? 0 : column];
}

template <class Function>
void fill(const Map& given, Function function) {
  const Map map = given;  // Stores cannot alias a copy.
  for (int64_t r = 0; r < map.rows; ++r) {
    auto* out = reinterpret_cast<decltype(function(map, 0, 0))*>(map.out.data + r * map.out.stride);
    for (int64_t c = 0; c < map.columns; ++c) out[c] = function(map, r, c);
  }
}

template <class T, class Function>
MapKernel unary(Function /*function*/) {
  return [](const Map& all) {
    fill(all, [](const Map& map, int64_t r, int64_t c) { return Function{}(element<T>(map.in[0], r, c)); });
  };
}

template <class T, class Function>
MapKernel binary(Function /*function*/) {
  return [](const Map& all) {
    fill(all, [](const Map& map, int64_t r, int64_t c) {
      return Function{}(element<T>(map.in[0], r, c), element<T>(map.in[1], r, c));
    });
  };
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

template <BinaryKind Kind>
MapKernel plain_binary() {
  return binary<float>([](float a, float b) { return static_cast<float>(Binary{Kind}.apply(a, b)); });
}

MapKernel float_binary(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::Pow: return binary<float>([](float a, float b) { return std::pow(a, b); });
    case BinaryKind::Atan2: return binary<float>([](float a, float b) { return std::atan2(a, b); });
    case BinaryKind::FloorDiv: return plain_binary<BinaryKind::FloorDiv>();
    case BinaryKind::Mod: return plain_binary<BinaryKind::Mod>();
    case BinaryKind::Remainder: return plain_binary<BinaryKind::Remainder>();
    default: return comparison<float>(kind);
  }
}

template <class T>
MapKernel integer_binary(BinaryKind kind) {
  using Wrapping = std::make_unsigned_t<T>;
  switch (kind) {
    case BinaryKind::Add: return binary<Wrapping>(std::plus<>{});
    case BinaryKind::Sub: return binary<Wrapping>(std::minus<>{});
    case BinaryKind::Mul: return binary<Wrapping>(std::multiplies<>{});
    case BinaryKind::Min: return binary<T>([](T a, T b) { return std::min(a, b); });
    case BinaryKind::Max: return binary<T>([](T a, T b) { return std::max(a, b); });
    default: return comparison<T>(kind);
  }
}

MapKernel flag_binary(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::And: return binary<uint8_t>(std::logical_and<>{});
    case BinaryKind::Or: return binary<uint8_t>(std::logical_or<>{});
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
    case DataType::UInt8: return use(uint8_t{});
    case DataType::Int32: return use(int32_t{});
    case DataType::Int64: return use(int64_t{});
    case DataType::Bool: return use(Flag{});
    default: return nullptr;
  }
}

template <class T>
void choose(const Map& all) {
  fill(all, [](const Map& map, int64_t r, int64_t c) {
    const T yes = element<T>(map.in[1], r, c);
    const T no = element<T>(map.in[2], r, c);
    return element<uint8_t>(map.in[0], r, c) ? yes : no;
  });
}

}  // namespace

MapKernel scalar_unary(const Unary& op, DataType type) {
  if (type == DataType::Bool && op.kind == UnaryKind::Not) return unary<uint8_t>(std::logical_not<>{});
  if (type != DataType::Float32) return nullptr;
  return [](const Map& all) {
    fill(all, [](const Map& map, int64_t r, int64_t c) {
      return static_cast<float>(
          static_cast<const Unary*>(map.constants->extra)->apply(element<float>(map.in[0], r, c)));
    });
  };
}

MapKernel scalar_binary(BinaryKind kind, DataType type) {
  switch (type) {
    case DataType::Float32: return float_binary(kind);
    case DataType::Int32: return integer_binary<int32_t>(kind);
    case DataType::Int64: return integer_binary<int64_t>(kind);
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
