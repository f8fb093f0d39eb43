#include "device/disk_cache.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <tuple>
#include <vector>

#include "base/system/output_file.h"
#include "base/system/paths.h"
#include "ferrule/error.h"

namespace ferrule::opencl {
namespace {

std::string body_of(const std::string& key, std::string_view contents) { return (key + '\0').append(contents); }

}  // namespace

/// FNV-1a, of 64 bits.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return std::to_string(hash);
}

std::string DiskCache::path_of(std::string_view kind, const std::string& key) const {
  return (folder_ + "/opencl/" + digest(key) + ".").append(kind);
}

std::optional<std::string> DiskCache::read(std::string_view kind, const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const std::filesystem::path path = ferrule::path_of(path_of(kind, key));
  std::ifstream file(path, std::ios::binary);
  std::string checksum;
  std::ostringstream rest;
  if (!std::getline(file, checksum) || !(rest << file.rdbuf())) return std::nullopt;
  const std::string body = std::move(rest).str();
  const std::string start = body_of(key, "");
  if (checksum != digest(body) || !body.starts_with(start)) return std::nullopt;
  // A file's time says when it was last used, to the day, so that most starts write nothing.
  std::error_code ignored;
  const auto now = std::filesystem::file_time_type::clock::now();
  if (std::filesystem::last_write_time(path, ignored) < now - std::chrono::days(1)) {
    std::filesystem::last_write_time(path, now, ignored);
  }
  return body.substr(start.size());
}

bool DiskCache::write(std::string_view kind, const std::string& key, std::string_view contents) const {
  if (folder_.empty()) return false;
  const std::string path = path_of(kind, key);
  std::error_code ignored;
  std::filesystem::create_directories(ferrule::path_of(path).parent_path(), ignored);
  const std::string body = body_of(key, contents);
  try {
    write_atomically(path, {digest(body), "\n", body}, Survives::Kill);
  } catch (const Error&) {
    return false;
  }
  trim(path);
  return true;
}

/// Other processes may add and remove entries meanwhile, so no failure here is an error.
void DiskCache::trim(const std::string& spared) const {
  namespace fs = std::filesystem;
  const fs::path newest = ferrule::path_of(spared);
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator next(newest.parent_path(), error), end; !error && next != end; next.increment(error)) {
    const fs::path& path = next->path();
    std::error_code gone;
    const uintmax_t bytes = next->file_size(gone);
    if (gone || (path.extension() != ".program" && path.extension() != ".tuning")) continue;
    total += bytes;
    if (path != newest) entries.emplace_back(next->last_write_time(gone), bytes, path);
  }
  std::ranges::sort(entries);
  for (const auto& [time, bytes, path] : entries) {
    if (total >> 20 < static_cast<uintmax_t>(most_mib_)) break;
    if (fs::remove(path, error)) total -= bytes;
  }
}

}  // namespace ferrule::opencl
