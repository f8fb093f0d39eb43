#include "files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "describe.h"

namespace ferrule::cli {

std::string read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) fail("cannot open {}: {}", path, std::strerror(errno));
  // In pieces, since a pipe has no size to ask for.
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) bytes.append(piece.data(), count);
  if (std::ferror(file.get())) fail("cannot read {}: {}", path, std::strerror(errno));
  return bytes;
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  const std::string draft = fmt::format("{}.{}.part", path, getpid());
  std::FILE* file = std::fopen(draft.c_str(), "wb");
  if (!file) fail("cannot write {}: {}", path, std::strerror(errno));
  bool written = true;
  for (const std::string_view part : parts) {
    written = written && (part.empty() || std::fwrite(part.data(), 1, part.size(), file) == part.size());
  }
  written = std::fclose(file) == 0 && written;
  if (written && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const int cause = errno;
  std::remove(draft.c_str());
  fail("cannot write {}: {}", path, std::strerror(cause));
}

}  // namespace ferrule::cli
