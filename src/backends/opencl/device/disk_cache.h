#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ferrule::opencl {

/// The same in every process and on every build.
std::string digest(std::string_view bytes);

/// A folder with a file for each entry. A file is written under another name and then renamed, so a reader in any
/// process sees all of it or none. It holds its key and a checksum, and is a miss unless both agree.
/// Beyond its limit, the entries that have not been used for longest are removed.
class DiskCache {
 public:
  /// An empty name makes a cache that keeps nothing.
  DiskCache(std::string folder, int64_t most_mib) : folder_(std::move(folder)), most_mib_(most_mib) {}

  const std::string& folder() const { return folder_; }
  /// `kind` is the files' extension.
  std::optional<std::string> read(std::string_view kind, const std::string& key) const;
  /// Whether it succeeded.
  bool write(std::string_view kind, const std::string& key, std::string_view contents) const;

 private:
  std::string path_of(std::string_view kind, const std::string& key) const;
  void trim(const std::string& spared) const;

  std::string folder_;
  int64_t most_mib_;
};

}  // namespace ferrule::opencl
