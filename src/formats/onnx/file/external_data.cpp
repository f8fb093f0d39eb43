#include "formats/onnx/file/external_data.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"

namespace ferrule::onnx {
namespace {

namespace fs = std::filesystem;

bool lies_under(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

fs::path locate(const fs::path& model, const fs::path& location) {
  const fs::path name = location.lexically_normal();
  require(!name.empty() && name.is_relative() && *name.begin() != "..", "it lies outside the model's folder");
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  fs::path file = fs::canonical(folder / name);
  require(lies_under(file, folder) || lies_under(file, fs::canonical(model).parent_path()),
          "it links to a file outside the model's folder");
  return file;
}

}  // namespace

SharedBytes ExternalData::open(std::string_view location) const {
  try {
    require(!model_path.empty(), "the model did not come from a file");
    const std::string path = locate(model_path, location);
    return is_mapped ? map_file(path) : read_file(path);
  } catch (const fs::filesystem_error& error) {
    fail("cannot read the external data '", location, "': ", error.code().message());
  } catch (const Error& error) {
    fail("cannot read the external data '", location, "': ", error.what());
  }
}

}  // namespace ferrule::onnx
