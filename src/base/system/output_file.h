#pragma once

#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ferrule {

/// The worst that a file must come through whole. A power cut costs a wait for the disk.
enum class Survives : uint8_t { Kill, PowerCut };

/// The file appears whole or not at all, and one that it replaces stays whole until then. A link is followed, and a
/// pipe or a device is simply written to. Throws an Error that names the file and says why.
void write_atomically(const std::string& path, std::initializer_list<std::string_view> parts, Survives survives);

/// A binary file for reading and writing, which is gone once it is closed. If it is null, `errno` says why.
std::FILE* open_temporary_file();

/// A volume, and a file's number on it.
using FileIdentity = std::pair<uint64_t, uint64_t>;
/// None for what is not a regular file: a terminal or a pipe may well be both read and written.
std::optional<FileIdentity> identity_of(const std::string& path);

/// Whether both paths lead to one regular file.
inline bool is_same_file(const std::string& a, const std::string& b) {
  const std::optional<FileIdentity> first = identity_of(a);
  return first && first == identity_of(b);
}

}  // namespace ferrule
