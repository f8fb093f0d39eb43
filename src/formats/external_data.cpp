#include "formats/external_data.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/system/paths.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

bool lies_under(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

/// Whether `file` is stored for the repository of the Hugging Face cache that `folder` is in. Its links go:
///
///   hub/models--OWNER--NAME/snapshots/REVISION/.../model.onnx_data
///     -> hub/models--OWNER--NAME/blobs/HASH
///     -> hub/blobs/HA/HASH                       only for the large files that repositories share
bool is_in_hub_store(const fs::path& file, const fs::path& folder) {
  for (fs::path above = folder.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    const fs::path repository = above.parent_path();
    if (above.filename() != "snapshots" || utf8_of(repository.filename()).find("--") == std::string::npos) continue;
    const fs::path shared = repository.parent_path() / "blobs";
    if (file.parent_path() == repository / "blobs") return true;
    return file.parent_path().parent_path() == shared && fs::exists(shared / ".huggingface-shared-blobs");
  }
  return false;
}

}  // namespace

std::string locate_external_data(const std::string& model, std::string_view location) {
  const fs::path name = path_of(location).lexically_normal();
  require(!name.empty() && !name.has_root_path() && *name.begin() != "..", "it lies outside the model's folder");
  const fs::path folder = fs::canonical(fs::absolute(path_of(model)).parent_path());
  const fs::path file = fs::canonical(folder / name);
  require(lies_under(file, folder) || is_in_hub_store(file, folder) ||
              lies_under(file, fs::canonical(path_of(model)).parent_path()),
          "it links to a file outside the model's folder");
  return utf8_of(file);
}

}  // namespace ferrule
