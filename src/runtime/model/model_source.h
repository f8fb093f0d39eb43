#pragma once

#include "formats/model_file.h"
#include "formats/model_files.h"

namespace ferrule {

struct OpenedFile {
  std::shared_ptr<const ModelFile> file;
  /// What the file's constants lie in, as far as nobody else reads it.
  ModelFiles::OwnCopies own;
};

/// Where a model's graphs come from, at the load and after it.
class ModelSource {
 public:
  ModelSource(std::shared_ptr<ModelFiles> files, const LoadOptions& options);
  /// For a model that has no file.
  ModelSource(std::unique_ptr<ModelFile> made, const LoadOptions& options);

  /// Null for a model that has no file.
  const std::shared_ptr<ModelFiles>& files() const { return files_; }
  /// Reads the files again if parts have been discarded, and fails if they have changed.
  OpenedFile open() const;
  /// Saves later calls the parsing, if nothing of the file has been discarded. For the load alone.
  void keep_if_whole(const OpenedFile& opened);

 private:
  std::shared_ptr<ModelFiles> files_;
  const LoadOptions& options_;
  CustomOps custom_ops_;
  std::shared_ptr<const ModelFile> kept_;
};

}  // namespace ferrule
