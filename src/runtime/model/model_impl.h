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
  Impl(std::string path, std::shared_ptr<ModelFiles> files, const LoadOptions& options);
  Impl(std::string path, std::unique_ptr<ModelFile> made, const LoadOptions& options);

  static const Impl& of(const Model& model) { return *model.impl_; }
  static Model handle(std::shared_ptr<const Impl> impl) { return Model(std::move(impl)); }

  /// Fails, and lists the signatures, if there is none of that name.
  size_t find(std::string_view signature) const;
  /// The same model, with these optional inputs as further inputs. It is compiled when first asked for.
  std::shared_ptr<const Impl> with_inputs(const std::vector<std::string>& names) const;

  std::string path;
  LoadOptions options;
  ModelSource source;
  ModelBackends backends;
  ModelInfo info;
  Metadata metadata;
  std::deque<EntryPoint> entry_points;

 private:
  /// Each has its own packed weights.
  static constexpr size_t kMostVariants = 4;

  void compile();

  mutable TurnMutex compiling_;
  /// A TableLock guards it.
  mutable RecentlyUsed<std::shared_ptr<const Impl>, kMostVariants> variants_;
};

}  // namespace ferrule
