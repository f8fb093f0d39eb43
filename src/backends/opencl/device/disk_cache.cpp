#include "device/disk_cache.h"

#include <filesystem>
#include <fstream>
#include <sstream>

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
  std::ifstream file(ferrule::path_of(path_of(kind, key)), std::ios::binary);
  std::string checksum;
  std::ostringstream rest;
  if (!std::getline(file, checksum) || !(rest << file.rdbuf())) return std::nullopt;
  const std::string body = std::move(rest).str();
  const std::string start = body_of(key, "");
  if (checksum != digest(body) || !body.starts_with(start)) return std::nullopt;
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
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace ferrule::opencl
