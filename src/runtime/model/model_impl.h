#pragma once

#include <deque>

#include "backends/plugins/plugin_backend.h"
#include "base/fail.h"
#include "base/public_call.h"
#include "runtime/model/entry_point.h"

namespace ferrule {

class [[gnu::visibility("hidden")]] Model::Impl {
 public:
  /// `path` names the model in messages, and may be empty.
  Impl(std::string path, SharedBytes bytes, std::unique_ptr<ModelFile> file, const LoadOptions& options);

  static const Impl& of(const Model& model) { return *model.impl_; }
  static Model handle(std::shared_ptr<const Impl> impl) { return Model(std::move(impl)); }

  /// Fails, and lists the signatures, if there is none of that name.
  size_t find(std::string_view signature) const;

  std::string path;
  SharedBytes bytes;
  std::unique_ptr<ModelFile> file;
  Metadata metadata;
  LoadOptions options;
  ModelBackends backends;
  std::deque<EntryPoint> entry_points;
};

}  // namespace ferrule
