#pragma once

#include <cstdint>
#include <string_view>

// Enums and structs that list their members once, so that printing and comparing follow from that.
namespace ferrule {

/// Item `index` of a comma-separated list, such as the stringified arguments of a macro.
constexpr std::string_view list_item(std::string_view list, size_t index) {
  for (; index > 0; --index) list.remove_prefix(list.find(',') + 1);
  list.remove_prefix(list.find_first_not_of(' '));
  return list.substr(0, list.find(','));
}

}  // namespace ferrule

/// Declares an enum class whose members print by name.
#define FERRULE_ENUM(Name, ...)              \
  enum class Name : uint8_t { __VA_ARGS__ }; \
  inline std::string_view name_of(Name choice) { return list_item(#__VA_ARGS__, static_cast<size_t>(choice)); }

/// Lists the fields of a struct.
#define FERRULE_FIELDS(Name, ...)                               \
  static constexpr std::string_view kName = #Name;              \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  template <class Visit>                                        \
  void visit_fields(Visit visit) const {                        \
    visit(__VA_ARGS__);                                         \
  }                                                             \
  bool operator==(const Name&) const = default
