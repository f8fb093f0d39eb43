#pragma once

#include "backends/backend.h"
#include "ferrule/backend.h"

namespace ferrule {

/// One model's use of a back end that implements the public interface. A whole subgraph becomes one compiled op, whose
/// inner values the runtime never sees.
class PluginBackend final : public Backend {
 public:
  PluginBackend(std::string name, std::shared_ptr<backend::Context> context);
  PluginBackend(const PluginBackend&) = delete;
  ~PluginBackend() override;

  std::string_view name() const override { return name_; }
  std::string refusal(const Node& node) const override;
  std::vector<CompiledOp> compile(const Subgraph& subgraph, const CompileOptions& options) const override;
  Step plan_copy(const Tensor& from, const Tensor& to, int threads) const override {
    return host().plan_copy(from, to, threads);
  }

  bool takes_views() const override { return true; }
  std::string objection(const Subgraph& subgraph) const override;
  bool takes_device_memory() const override { return context_->takes_device_memory(); }
  std::shared_ptr<backend::Context> state_keeper() const override { return keeps_states_ ? context_ : nullptr; }
  const Backend& host() const override;

 private:
  std::string name_;
  std::shared_ptr<backend::Context> context_;
  uint64_t model_;
  bool keeps_states_;
};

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
