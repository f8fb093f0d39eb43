#pragma once

#include "base/function_ref.h"
#include "derive/source.h"
#include "quantize/data/samples.h"

namespace ferrule::quantizer {

/// Runs graphs that have the source's inputs, and shows their inner tensors.
class Observer {
 public:
  Observer(const SourceGraph& source, const QuantizeOptions& options, const SessionOptions& running);

  /// For a graph with these outputs in place of its own.
  Model compile(const Graph& graph, const Values& outputs) const;
  Session session(const Model& model) const { return Session(model, running_); }
  /// Tells the caller how far a stage is, and lets it cancel.
  void report(std::string_view stage, size_t done, size_t total) const;

  /// `x` is contiguous float32. `thread` is below `threads`.
  using Visit = FunctionRef<void(size_t index, const Tensor& x, int thread)>;
  /// Shows each of the values for each sample. Different values are visited at once. An empty `stage` is not reported.
  void observe(const Graph& graph, const Values& values, const Samples& samples, std::string_view stage,
               Visit visit) const;

  const SourceGraph& source;
  const int threads;

 private:
  const QuantizeOptions& options_;
  const SessionOptions& running_;
};

/// How many elements each value has for these inputs. A size that depends on their elements counts as 1.
Ints element_counts(const Graph& graph, const Values& values, const Tensors& inputs);

}  // namespace ferrule::quantizer
