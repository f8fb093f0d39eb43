#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ferrule::opencl {

/// The same in every process and on every build.
std::string digest(std::string_view bytes);

/// A folder with a file for each entry. A file is written under another name and then renamed, so a reader in any
/// process sees all of it or none. It holds its key and a checksum, and is a miss unless both agree.
class DiskCache {
 public:
  /// An empty name makes a cache that keeps nothing.
  explicit DiskCache(std::string folder) : folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }
  /// `kind` is the files' extension.
  std::optional<std::string> read(std::string_view kind, const std::string& key) const;
  /// Whether it succeeded.
  bool write(std::string_view kind, const std::string& key, std::string_view contents) const;

 private:
  std::string path_of(std::string_view kind, const std::string& key) const;

  std::string folder_;
};

}  // namespace ferrule::opencl
