#pragma once

#include <string>
#include <string_view>

namespace ferrule::cli {

enum class FileKind : uint8_t { Unknown, Text, Npy, Npz, Picture, Sound };

/// What a file's first bytes say that it is.
struct FileFormat {
  FileKind kind;
  /// Such as "WebP".
  std::string_view name = {};
};

/// `head` is the whole file, or at least its first kHeadBytes.
FileFormat format_of(std::string_view head);
inline constexpr size_t kHeadBytes = 4096;

/// Whether the name ends as that of a tensor, a picture or a sound does.
bool has_input_extension(const std::string& path);

/// For a format whose library was not found when the command was built.
[[noreturn]] void fail_for_lack_of(std::string_view library, std::string_view format);

}  // namespace ferrule::cli
