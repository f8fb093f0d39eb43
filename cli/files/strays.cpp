#include "files/strays.h"

#include <algorithm>
#include <filesystem>

#include "files/files.h"
#include "files/kinds.h"
#include "terminal/describe.h"
#include "terminal/style.h"

namespace ferrule::cli {
namespace {

enum class Role : uint8_t { Data, Text, Stray };

Role role_of(const std::string& path) {
  std::error_code unreadable;
  if (has_input_extension(path) || !std::filesystem::is_regular_file(path, unreadable)) return Role::Data;
  try {
    const FileKind kind = format_of(head_of(*open_file(path), kHeadBytes)).kind;
    // Office documents are ZIP archives too.
    return kind == FileKind::Text                               ? Role::Text
           : kind == FileKind::Unknown || kind == FileKind::Npz ? Role::Stray
                                                                : Role::Data;
  } catch (const Error&) {
    return Role::Data;  // Reading it will say why it cannot be read.
  }
}

}  // namespace

std::vector<std::string> data_files_under(const std::string& folder) {
  const std::vector<std::string> paths = files_under(folder);
  std::vector<Role> roles(paths.size());
  std::ranges::transform(paths, roles.begin(), role_of);
  // Text may be the data, as tensors or as strings.
  const bool is_of_text = std::ranges::count(roles, Role::Data) == 0;
  std::vector<std::string> kept;
  for (size_t k = 0; k < paths.size(); ++k) {
    if (roles[k] == Role::Data || (roles[k] == Role::Text && is_of_text)) {
      kept.push_back(paths[k]);
    } else {
      print_note(fmt::format("passing over {}, which is not a picture, a sound or an array", paths[k]));
    }
  }
  return kept;
}

}  // namespace ferrule::cli
