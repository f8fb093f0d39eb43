#include "files/files.h"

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

#include "base/system/output_file.h"
#include "terminal/describe.h"

namespace ferrule::cli {

namespace fs = std::filesystem;

namespace {

std::set<FileIdentity>& inputs() {
  static std::set<FileIdentity> all;
  return all;
}

std::string read_rest(std::FILE* file, const std::string& path) {
  // In pieces, since a pipe has no size to ask for.
  std::string bytes;
  std::array<char, 1 << 16> piece;
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file)) bytes.append(piece.data(), count);
  if (std::ferror(file)) fail("cannot read {}: {}", path, std::strerror(errno));
  return bytes;
}

}  // namespace

void protect_input(const std::string& path) {
  if (const std::optional<FileIdentity> identity = identity_of(path)) inputs().insert(*identity);
}

void require_not_an_input(const std::string& path) {
  const std::optional<FileIdentity> identity = identity_of(path);
  if (identity && inputs().contains(*identity)) fail("cannot write {}: it is an input of this command", path);
}

bool exists(const std::string& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

std::string read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) fail("cannot open {}: {}", path, std::strerror(errno));
  protect_input(path);
  return read_rest(file.get(), path);
}

std::string extension_of(const std::string& path) {
  std::string extension = fs::path(path).extension().string();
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

std::unique_ptr<std::istream> open_standard_input() {
  if (identity_of(kStandardInput)) return open_file(kStandardInput);
  return std::make_unique<std::istringstream>(read_rest(stdin, "standard input"));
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
      paths.push_back(entry->path().generic_string());
    }
  }
  if (error) fail("cannot read the folder {}: {}", folder, error.message());
  std::ranges::sort(paths);
  return paths;
}

}  // namespace ferrule::cli
