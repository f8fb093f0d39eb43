#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file_copy.h"
#include "base/mapped_file.h"

// A loaded model must not change with its files, and must not hold its weights twice. So the files are read into
// memory, and the part that holds a weight is discarded once that is packed. Whatever needs a whole file after that
// reads it again, and checks that it is the same.
namespace ferrule {

/// The model's own file, and those of its external data.
class ModelFiles {
 public:
  /// Copies of which one reader has the only use, so that it may discard parts of them.
  using OwnCopies = std::vector<std::shared_ptr<FileCopy>>;

  /// `map` is as LoadOptions::map_files. `contents` stand in for the file at `path`, which may then be empty.
  ModelFiles(std::string path, std::optional<SharedBytes> contents, std::optional<bool> map, int threads);

  // The whole of a file, as it was at the load. Once the load has ended, any number of threads may ask.
  SharedBytes main(OwnCopies& own);
  SharedBytes external(std::string_view location, OwnCopies& own);

  /// Lets go of the copies that have had parts discarded.
  void end_load();
  /// The model's own file, which is kept from now on.
  std::span<const std::byte> keep_main();
  // Of all the files.
  std::vector<std::string> paths() const;
  uint64_t fingerprint() const;

 private:
  struct File {
    std::string path;
    /// None once parts have been discarded. A TableLock guards it.
    std::optional<SharedBytes> whole;
    /// The load's own copy, while the load lasts.
    std::shared_ptr<FileCopy> copy;
    /// Reaches the file even after it has been renamed or deleted.
    std::unique_ptr<InputFile> handle;
    /// None for a file that was not copied.
    std::optional<uint64_t> fingerprint;
  };

  void load(File& file, OwnCopies& own);
  SharedBytes whole(File& file, OwnCopies& own);

  std::string path_;
  std::optional<bool> map_;
  int threads_;
  /// By location, which is empty for the model's own.
  std::map<std::string, File, std::less<>> files_;
};

}  // namespace ferrule
