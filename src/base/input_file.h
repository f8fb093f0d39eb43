#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/open_file.h"

namespace ferrule {

/// A regular file, open for reading. Its errors say why; the caller adds the file's name.
class InputFile : public OpenFile {
 public:
  explicit InputFile(const std::string& path);

  size_t size() const;
  /// Fills `into`. Any number of threads may read at once.
  void read(size_t offset, std::span<std::byte> into) const;
};

/// Throws "cannot `action` the file", with the cause that `errno` holds.
[[noreturn]] void fail_with_errno(std::string_view action);

}  // namespace ferrule
