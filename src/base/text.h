#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "ferrule/ops/fields.h"

// Builds messages from their parts. A type takes part by overloading `append`, or `name_of` if it is an enum.
namespace ferrule {

void append(std::string& out, std::string_view words);
void append_integer(std::string& out, int64_t number);
void append_real(std::string& out, double number);

template <class T>
requires std::is_arithmetic_v<T>
void append(std::string& out, T number) {
  if constexpr (std::is_same_v<T, bool>) {
    out += number ? "true" : "false";
  } else if constexpr (std::is_same_v<T, char>) {
    out += number;
  } else if constexpr (std::is_integral_v<T>) {
    append_integer(out, static_cast<int64_t>(number));
  } else {
    append_real(out, number);
  }
}

template <class T>
requires std::is_enum_v<T>
void append(std::string& out, T choice) { out += name_of(choice); }

template <class T>
concept PrintsAsList = !std::is_convertible_v<const T&, std::string_view> && requires(const T& list) {
  list.begin();
};

template <PrintsAsList List>
void append(std::string& out, const List& items) {
  out += '[';
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += ", ";
    first = false;
    append(out, item);
  }
  out += ']';
}

/// Refers to a part of a message, whatever its type. So one function joins every message, and the library does not hold
/// a copy of that code for each of its thousand errors.
class TextPart {
 public:
  template <class T>
  explicit TextPart(const T& value)
      : value_(&value),
        append_([](std::string& out, const void* part) { append(out, *static_cast<const T*>(part)); }) {}
  explicit TextPart(const char* words) : value_(words), append_(append_words) {}

  void append_to(std::string& out) const { append_(out, value_); }

 private:
  static void append_words(std::string& out, const void* words);

  const void* value_;
  void (*append_)(std::string&, const void*);
};

std::string join_parts(std::initializer_list<TextPart> parts);

/// The parts, one after another: `text("shape ", shape, " has ", 3, " axes")`.
template <class... Parts>
std::string text(const Parts&... parts) {
  return join_parts({TextPart(parts)...});
}

}  // namespace ferrule
