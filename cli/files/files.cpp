#include "files/files.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <set>
#include <sstream>

#include "base/output_file.h"
#include "terminal/describe.h"

namespace ferrule::cli {

namespace fs = std::filesystem;

namespace {

/// A device and an inode.
using FileIdentity = std::pair<dev_t, ino_t>;

/// None for what is not a regular file: a terminal or a pipe may well be both read and written.
std::optional<FileIdentity> identity_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

std::set<FileIdentity>& inputs() {
  static std::set<FileIdentity> all;
  return all;
}

}  // namespace

void protect_input(const std::string& path) {
  if (const std::optional<FileIdentity> identity = identity_of(path)) inputs().insert(*identity);
}

void require_not_an_input(const std::string& path) {
  const std::optional<FileIdentity> identity = identity_of(path);
  if (identity && inputs().contains(*identity)) fail("cannot write {}: it is an input of this command", path);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) fail("cannot open {}: {}", path, std::strerror(errno));
  protect_input(path);
  // In pieces, since a pipe has no size to ask for.
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) bytes.append(piece.data(), count);
  if (std::ferror(file.get())) fail("cannot read {}: {}", path, std::strerror(errno));
  return bytes;
}

std::string extension_of(const std::string& path) {
  std::string extension = fs::path(path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

std::unique_ptr<std::istream> open_file(const std::string& path) {
  if (!identity_of(path)) return std::make_unique<std::istringstream>(read_file(path));
  auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*file) fail("cannot open {}: {}", path, std::strerror(errno));
  protect_input(path);
  return file;
}

std::string head_of(std::istream& file, size_t count) {
  count = std::min(count, static_cast<size_t>(file.seekg(0, std::ios::end).tellg()));
  std::string bytes(count, '\0');
  bytes.resize(file.seekg(0).read(bytes.data(), static_cast<std::streamsize>(count)).gcount());
  if (file.bad()) fail("cannot read it: {}", std::strerror(errno));
  file.clear();
  file.seekg(0);
  return bytes;
}

void make_folder_for(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  require_not_an_input(path);
  make_folder_for(path);
  write_atomically(path, parts, Survives::Kill);
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    std::error_code unreadable;  // Such a file is listed, so that reading it says why.
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(unreadable)) {
      paths.push_back(entry->path());
    }
  }
  if (error) fail("cannot read the folder {}: {}", folder, error.message());
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob(pattern.c_str(), 0, nullptr, &found) == GLOB_NOSPACE) throw std::bad_alloc();
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

}  // namespace ferrule::cli
