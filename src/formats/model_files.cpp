#include "formats/model_files.h"

#include <filesystem>

#include "base/fail.h"
#include "base/locks.h"
#include "formats/external_data.h"

namespace ferrule {
namespace {

/// Some exporters write a file for each weight, and a process may have only a thousand open. The rest go by their
/// paths.
constexpr size_t kMostHandles = 16;

}  // namespace

ModelFiles::ModelFiles(std::string path, std::optional<SharedBytes> contents, std::optional<bool> map, int threads)
    : path_(std::move(path)), map_(map), threads_(threads) {
  files_[""] = {.path = path_, .whole = std::move(contents)};
}

void ModelFiles::load(File& file, OwnCopies& own) {
  if (map_.value_or(false)) {
    file.whole = map_file(file.path);
    return;
  }
  auto handle = std::make_unique<InputFile>(file.path);
  const auto copy = std::make_shared<FileCopy>(*handle, threads_);
  file.whole = {copy->bytes(), copy};
  file.fingerprint = copy->fingerprint();
  if (map_ || !copy->is_large()) return;
  own.push_back(file.copy = copy);
  if (own.size() <= kMostHandles) file.handle = std::move(handle);
}

SharedBytes ModelFiles::whole(File& file, OwnCopies& own) {
  if (const TableLock lock; file.whole) return *file.whole;
  if (!file.fingerprint) {
    load(file, own);
    return *file.whole;
  }
  const auto copy = file.handle ? std::make_shared<FileCopy>(*file.handle, threads_)
                                : std::make_shared<FileCopy>(InputFile(file.path), threads_);
  require(copy->fingerprint() == file.fingerprint,
          "this needs the file again, but it has been overwritten since the model was loaded; "
          "load with map_files set to false, or --no-map, to keep all of it in memory");
  own.push_back(copy);
  return {copy->bytes(), copy};
}

SharedBytes ModelFiles::main(OwnCopies& own) { return whole(files_.at(""), own); }

SharedBytes ModelFiles::external(std::string_view location, OwnCopies& own) {
  try {
    auto known = files_.find(location);
    if (known == files_.end() || location.empty()) {
      require(!path_.empty(), "the model did not come from a file");
      known = files_.emplace(location, File{locate_external_data(path_, location)}).first;
    }
    return whole(known->second, own);
  } catch (const std::filesystem::filesystem_error& error) {
    fail("cannot read the external data '", location, "': ", error.code().message());
  } catch (const Error& error) {
    fail("cannot read the external data '", location, "': ", error.what());
  }
}

void ModelFiles::end_load() {
  for (auto& [location, file] : files_) {
    if (file.copy && !file.copy->is_whole()) {
      file.whole.reset();
    } else {
      file.handle.reset();
    }
    file.copy.reset();
  }
}

std::span<const std::byte> ModelFiles::keep_main() {
  OwnCopies own;
  const SharedBytes bytes = main(own);
  std::optional<SharedBytes>& kept = files_.at("").whole;
  const TableLock lock;
  if (!kept) kept = bytes;
  return kept->bytes;
}

std::vector<std::string> ModelFiles::paths() const {
  std::vector<std::string> all;
  for (const auto& [location, file] : files_) {
    if (!file.path.empty()) all.push_back(file.path);
  }
  return all;
}

uint64_t ModelFiles::fingerprint() const {
  std::vector<uint64_t> all;
  for (const auto& [location, file] : files_) {
    all.push_back(file.fingerprint ? *file.fingerprint : fingerprint_of(file.whole->bytes));
  }
  return fingerprint_of(std::as_bytes(std::span(all)));
}

}  // namespace ferrule
