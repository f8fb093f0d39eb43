// An input is the file of one entry in the GPU's cache: a checksum, a line end, the key, a zero, and the contents.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "device/disk_cache.h"
#include "dice.h"
#include "target.h"

using namespace ferrule;
using namespace ferrule::fuzz;

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKind = "tuning";
constexpr const char* kKey = "key";

/// A cache of one entry, in a folder of its own.
struct OneEntry {
  OneEntry() {
    expect(cache.write(kKind, kKey, ""), "the cache can be written");
    file = fs::directory_iterator(fs::path(cache.folder()) / "opencl")->path();
  }
  ~OneEntry() { fs::remove_all(cache.folder()); }

  opencl::DiskCache cache{fs::temp_directory_path() / ("ferrule-fuzz-" + std::to_string(getpid()))};
  fs::path file;
};

std::string with_checksum(const std::string& body) { return opencl::digest(body) + '\n' + body; }

std::string entry_of(std::string_view contents) { return with_checksum((std::string(kKey) + '\0').append(contents)); }

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const OneEntry kEntry;
  const std::string_view bytes = view_of(data, size);
  fs::remove(kEntry.file);
  std::ofstream(kEntry.file, std::ios::binary) << bytes;

  const std::string_view contents = bytes.substr(bytes.find('\0') + 1);
  const std::optional<std::string> found = kEntry.cache.read(kKind, kKey);
  expect(found.has_value() == (bytes == entry_of(contents)), "an entry is found if and only if it is whole");
  expect(!found || *found == contents, "an entry gives its contents");
  return 0;
}

/// Mostly mends the checksum, so that what lies behind it is read.
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Dice dice(seed);
  if (dice.one_in(4)) return LLVMFuzzerMutate(data, size, room);
  const std::string_view file = view_of(data, size);
  std::string body(file.substr(file.find('\n') + 1));
  scramble(body);
  return deliver(dice.one_in(8) ? entry_of(body) : with_checksum(body), data, room);
}
