#pragma once

#include <map>
#include <set>

#include "kernel.h"
#include "settings.h"

namespace ferrule::delegate {

/// Decides which nodes of one of LiteRT's subgraphs ferrule runs. The test of support is to compile, so it cannot
/// disagree with the engine: whole partitions first, and their nodes one by one only if that fails.
class Claims {
 public:
  Claims(litert::Context& context, const Settings& settings);

  /// LiteRT's indices of the claimed nodes, in running order.
  std::vector<int> nodes() const;
  /// A line for each of the others, which says why.
  const std::vector<std::string>& refusals() const { return refusals_; }
  /// For one of the partitions that LiteRT makes of the claimed nodes.
  std::unique_ptr<Kernel> take_kernel(const litert::Partition& partition);

 private:
  struct Entry {
    int index;
    Operator op;
    bool is_claimed = true;
    /// It is claimed and reads only constants, as the widening of float16 weights does. Each partition that needs
    /// its results works them out for itself, at load.
    bool folds = false;
  };

  std::span<const litert::Partition> preview() const;
  /// Whether all of them compile. If not, some nodes have been given up.
  bool compile_partitions();
  std::unique_ptr<Kernel> compiled(const litert::Partition& partition);
  void note_runtime();
  void give_up_faults(const std::set<int>& nodes, const std::string& reason);
  void give_up(Entry& entry, const std::string& reason);
  void find_folding_nodes();
  /// Those that a run must write, which leaves out constants that only ferrule reads.
  std::vector<int> outputs_of(const litert::Partition& partition) const;
  Subgraph subgraph_of(const std::set<int>& nodes, std::vector<int> outputs) const;

  litert::Context& context_;
  const Settings& settings_;
  std::vector<Entry> entries_;
  std::set<int> graph_outputs_;
  std::vector<std::string> refusals_;
  std::map<std::set<int>, std::unique_ptr<Kernel>> kernels_;
};

}  // namespace ferrule::delegate
