#pragma once

#include <deque>

#include "base/fail.h"
#include "runtime/entry_point.h"

namespace ferrule {

class Model::Impl {
 public:
  Impl(std::string path, const LoadOptions& options);

  /// Fails, and lists the signatures, if there is none of that name.
  size_t find(std::string_view signature) const;

  std::string path;
  std::unique_ptr<ModelFile> file;
  std::deque<EntryPoint> entry_points;
};

/// Does `action`, and puts the model's file at the front of any Error.
template <class Action>
auto naming_file(const std::string& path, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

}  // namespace ferrule
