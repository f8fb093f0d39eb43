#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace ferrule::cli {

/// A ZIP archive in memory, which must outlive it. A .npz file is one, and a TFLite model may end with one.
class ZipArchive {
 public:
  /// `format` is what the bytes are taken for, for messages.
  ZipArchive(std::string_view bytes, std::string_view format);

  std::vector<std::string> names() const;
  std::string read(const std::string& name) const;

 private:
  std::shared_ptr<zip> archive_;
};

}  // namespace ferrule::cli
