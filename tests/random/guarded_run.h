#pragma once

#include "backends/backend.h"
#include "random/generator.h"

// Running a graph so that a stray read or write shows.
namespace ferrule::testing {

/// Gives each step of another back end poisoned scratch memory, which ends at a guard page.
class GuardedBackend final : public Backend {
 public:
  explicit GuardedBackend(const Backend& inner) : inner_(inner) {}

  std::string_view name() const override { return inner_.name(); }
  std::string refusal(const Node& node) const override { return inner_.refusal(node); }
  std::vector<CompiledOp> compile(const Subgraph& subgraph, const CompileOptions& options) const override;
  Step plan_copy(const Tensor& from, const Tensor& to, int threads) const override;

 private:
  const Backend& inner_;
};

/// Compiles `graph`, which stands for the sample's, and makes each of the sample's runs twice, in one session's memory.
/// The caller's buffers first end at a guard page, and then start at one. The arena and the outputs are poisoned, with
/// other bytes each time. Returns the first fault; empty if there is none.
std::string run_guarded(const Sample& sample, const std::shared_ptr<Graph>& graph, const Backends& backends,
                        int threads);

}  // namespace ferrule::testing
