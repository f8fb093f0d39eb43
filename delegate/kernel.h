#pragma once

#include <optional>

#include "ferrule/session.h"
#include "subgraph.h"

namespace ferrule::delegate {

/// The node that stands for a subgraph in LiteRT's plan.
class Kernel {
 public:
  /// Compiles for the tensors' present shapes. Throws if ferrule cannot run the subgraph.
  Kernel(const litert::Context& context, Subgraph subgraph, LoadOptions options);

  /// Follows a change of the inputs' shapes, and tells LiteRT those of the outputs.
  void prepare(litert::Context& context);
  void invoke(litert::Context& context);

 private:
  void compile(const litert::Context& context);

  Subgraph subgraph_;
  LoadOptions options_;
  /// What the model was compiled for: the inputs, then the variables.
  std::vector<Shape> shapes_;
  /// None if the subgraph has nothing left to do.
  std::optional<Session> session_;
  /// With each variable, the session's name for it, and its type and shape.
  std::vector<std::tuple<int, std::string, TensorSpec>> states_;
  /// Only if the outputs' shapes are known before a run.
  std::optional<std::vector<Shape>> output_shapes_;
};

}  // namespace ferrule::delegate
