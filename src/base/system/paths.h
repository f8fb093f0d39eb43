#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Paths are UTF-8 on every system. On Windows, a plain conversion would take them in the program's code page.
namespace ferrule {

inline std::filesystem::path path_of(std::string_view utf8) { return std::u8string(utf8.begin(), utf8.end()); }

/// With slashes between its parts.
inline std::string utf8_of(const std::filesystem::path& path) {
  const std::u8string letters = path.generic_u8string();
  return {letters.begin(), letters.end()};
}

}  // namespace ferrule
