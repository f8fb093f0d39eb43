#pragma once

#include "runtime/run/execution.h"

namespace ferrule {

/// Runs the If or Loop that ends a stage, and holds its results.
class ControlFlowRunner {
 public:
  /// `held_bytes` is as for Execution.
  ControlFlowRunner(const Stage& stage, const std::shared_ptr<double>& held_bytes);

  /// Reads the node's inputs from `bindings`, by their ids, and writes its outputs there.
  void run(Workspace& workspace, std::span<Binding> bindings);
  const std::vector<Execution>& bodies() const { return bodies_; }

 private:
  /// One value of each trip, stacked.
  struct Scan {
    Shape item;
    std::vector<std::byte> bytes;
  };

  void run_if(Workspace& workspace, std::span<Binding> bindings);
  /// Runs both, and keeps the results of the preferred one unless it fails.
  void rehearse_branches(size_t preferred, Workspace& workspace);
  void run_loop(Workspace& workspace, std::span<Binding> bindings);
  /// Readies a loop that the made-up inputs may not enter, and both sets of buffers that its trips alternate between.
  void rehearse_first_trip(Workspace& workspace);
  /// Runs a body on `arguments_`, into `results_`.
  void run_body(size_t index, Workspace& workspace);
  /// Makes room for `bytes` in all, within the limits.
  void grow(Scan& scan, size_t bytes, const Workspace& workspace);
  void append_scans(size_t carried, int64_t trip, const Workspace& workspace);

  const Stage& stage_;
  const Node& node_;
  std::shared_ptr<double> held_bytes_;
  std::vector<Execution> bodies_;
  std::vector<Binding> arguments_;
  std::vector<HeldTensor> results_;
  /// The results of the trip before, which this one reads.
  std::vector<HeldTensor> previous_;
  std::vector<Scan> scans_;
};

}  // namespace ferrule
