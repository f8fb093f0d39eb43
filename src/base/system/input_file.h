#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace ferrule {

/// A regular file, open for reading. Its errors say why; the caller adds the file's name.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  ~InputFile();

  size_t size() const;
  /// Fills `into`. Any number of threads may read at once.
  void read(size_t offset, std::span<std::byte> into) const;
  /// Maps the first `size` bytes, of which there must be some. They stay until `unmap_file`.
  const std::byte* map(size_t size) const;

 private:
  struct Open;
  std::unique_ptr<const Open> file_;
};

void unmap_file(std::span<const std::byte> mapping);
/// Takes whole pages of a mapping out of the process's memory. They come back from the file when they are touched.
void evict_mapped(std::span<const std::byte> pages);

}  // namespace ferrule
