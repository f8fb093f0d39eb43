#include "quantize/measure/observer.h"

#include "base/thread_pool.h"
#include "ops/replay.h"
#include "tensor/elements.h"

namespace ferrule::quantizer {

Observer::Observer(const SourceGraph& source, const QuantizeOptions& options, const SessionOptions& running)
    : source(source), threads(thread_count(running.threads)), options_(options), running_(running) {}

Model Observer::compile(const Graph& graph, const Values& outputs) const {
  Graph part;
  Replay copy(graph, part);
  copy.make_inputs(infos_of(graph.inputs()));
  copy.finish(outputs);
  Signature signature{"", source.signature.inputs};
  for (const Value* output : outputs) signature.outputs.push_back(port_of(text(signature.outputs.size()), output));
  return model_of(part, signature, {}, source.options);
}

void Observer::report(std::string_view stage, size_t done, size_t total) const {
  if (running_.cancelled && running_.cancelled()) throw Cancelled();
  if (options_.progress && !stage.empty()) options_.progress(stage, done, total);
}

void Observer::observe(const Graph& graph, const Values& values, const Samples& samples, std::string_view stage,
                       Visit visit) const {
  // All of a large image's activations would not fit the memory at once, so they take several passes.
  constexpr int64_t kMostElements = int64_t{1} << 26;
  const Ints counts = element_counts(graph, values, samples[0]);
  std::vector<Values> passes;
  int64_t elements = kMostElements;
  for (size_t k = 0; k < values.size(); ++k) {
    if (passes.empty() || (elements += counts[k]) > kMostElements) {
      passes.emplace_back();
      elements = counts[k];
    }
    passes.back().push_back(values[k]);
  }

  size_t first = 0;
  size_t done = 0;
  for (const Values& pass : passes) {
    Session runner = session(compile(graph, pass));
    for (size_t s = 0; s < samples.size(); ++s) {
      const Tensors outputs = samples.run(runner, s);
      parallel_for(threads, std::ssize(outputs), [&](int64_t k, int thread) {
        if (outputs[k].size() > 0) visit(first + k, converted(outputs[k], DataType::Float32), thread);
      });
      report(stage, ++done, passes.size() * samples.size());
    }
    first += pass.size();
  }
}

Ints element_counts(const Graph& graph, const Values& values, const Tensors& inputs) {
  Graph sized;
  Replay copy(graph, sized);
  for (size_t k = 0; k < inputs.size(); ++k) {
    copy.make_input(graph.inputs()[k], {graph.inputs()[k]->type, Dims(inputs[k].shape())});
  }
  Ints counts;
  for (const Value* value : copy(values)) {
    int64_t& count = counts.emplace_back(1);
    for (const Dim size : value->shape) count *= size.known() ? size.number() : 1;
  }
  return counts;
}

}  // namespace ferrule::quantizer
