#pragma once

#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "dice.h"

// Changes to the numbers within bytes, and to the words within text.
namespace ferrule::fuzz {

/// 0 if it does not lie within the bytes.
template <class T>
T read_at(std::string_view bytes, size_t at) {
  T value{};
  if (at <= bytes.size() && sizeof(T) <= bytes.size() - at) std::memcpy(&value, &bytes[at], sizeof(T));
  return value;
}

/// Does nothing if it does not lie within the bytes.
template <class T>
void write_at(std::string& bytes, size_t at, T value) {
  if (at <= bytes.size() && sizeof(T) <= bytes.size() - at) std::memcpy(&bytes[at], &value, sizeof(T));
}

/// Changes a little-endian number of 1, 4 or 8 bytes. One of 4 may be a float.
void change_number(std::string& bytes, size_t at, size_t width, Dice& dice);

/// Replaces a run of letters and digits with a number or one of `vocabulary`, or puts one in, or drops one.
void change_word(std::string& text, std::span<const std::string_view> vocabulary, Dice& dice);

}  // namespace ferrule::fuzz
