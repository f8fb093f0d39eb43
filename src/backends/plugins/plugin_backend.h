#pragma once

#include "backends/backend.h"
#include "ferrule/backend.h"

namespace ferrule {

/// One model's use of a back end that implements the public interface. A whole subgraph becomes one kernel, whose inner
/// values the runtime never sees.
class PluginBackend final : public Backend {
 public:
  PluginBackend(std::string name, std::shared_ptr<backend::Context> context);
  PluginBackend(const PluginBackend&) = delete;
  ~PluginBackend() override;

  std::string_view name() const override { return name_; }
  std::string refusal(const Node& node) const override;
  std::vector<Kernel> compile(const Subgraph& subgraph, const CompileOptions& options) const override;
  /// The runtime's tensors are in the host's memory, so this is the cpu back end's copy.
  Step plan_copy(const Tensor& from, const Tensor& to, int threads) const override;

  /// See backend::Context.
  std::string objection(const Subgraph& subgraph) const;
  bool takes_device_memory() const { return context_->takes_device_memory(); }

 private:
  std::string name_;
  std::shared_ptr<backend::Context> context_;
  uint64_t model_;
};

/// Null for a back end that is built in, and for none.
inline const PluginBackend* as_plugin(const Backend* backend) { return dynamic_cast<const PluginBackend*>(backend); }

/// The steps within a plug-in's kernel; none for any other kernel.
std::vector<backend::Step> inner_steps(const Kernel& kernel);
/// Runs a step. If it is a plug-in's, returns the steps within it, with their times.
std::vector<backend::Step> run_with_inner_steps(const Step& step, const Call& call);

/// The back ends that a model is loaded with, in order of preference.
class ModelBackends {
 public:
  explicit ModelBackends(const LoadOptions& options);
  const Backends& all() const { return all_; }

 private:
  std::vector<std::unique_ptr<PluginBackend>> plugins_;
  Backends all_;
};

}  // namespace ferrule
