#pragma once

#include <cstdint>
#include <string_view>

namespace ferrule::cli {

enum class Endian { Little, Big };

/// The unsigned integer in `count` bytes from `at` on, or 0 if there are not that many.
inline uint64_t integer_at(std::string_view bytes, size_t at, size_t count, Endian endian = Endian::Little) {
  if (at > bytes.size() || count > bytes.size() - at) return 0;
  uint64_t number = 0;
  for (size_t k = 0; k < count; ++k) {
    number = number << 8 | static_cast<uint8_t>(bytes[at + (endian == Endian::Big ? k : count - 1 - k)]);
  }
  return number;
}

}  // namespace ferrule::cli
