#include "quantize/int8/bias_correction.h"

#include <algorithm>

#include "ops/product.h"
#include "quantize/measure/channels.h"
#include "quantize/weights/matrix.h"

namespace ferrule::quantizer {
namespace {

/// Both networks see the same samples, so few are enough.
constexpr size_t kSamples = 32;
/// Each runs the network up to its layers. In a deeper one, a wave also takes away what the layers between have added.
constexpr size_t kMostWaves = 24;

using Wave = std::vector<const Node*>;

/// The layers of a wave do not depend on each other, so they are corrected at once.
std::vector<Wave> find_waves(const Graph& graph, const Placement& placement) {
  std::vector<Wave> all;
  std::vector<size_t> depths(graph.value_count());
  for (const Node* node : graph.nodes()) {
    size_t depth = 0;
    for (const Value* input : node->inputs) depth = std::max(depth, input ? depths[input->id] : 0);
    if (placement.on_integers[node->id] && is_layer(*node)) {
      all.resize(std::max(all.size(), depth + 1));
      all[depth++].push_back(node);
    }
    for (const Value* output : node->outputs) depths[output->id] = depth;
  }
  std::vector<Wave> chosen;
  const size_t count = std::min(all.size(), kMostWaves);
  for (size_t k = 1; k <= count; ++k) chosen.push_back(all[k * all.size() / count - 1]);
  return chosen;
}

}  // namespace

void correct_biases(const Observer& observer, const Graph& source, const Placement& placement, const Ranges& ranges,
                    const Samples& samples, std::vector<Int8Constants>& constants) {
  const Samples few = samples.first(kSamples);
  const std::vector<Wave> waves = find_waves(source, placement);
  Values inputs;
  for (const Wave& wave : waves) {
    for (const Node* layer : wave) inputs.push_back(layer->input(kInput));
  }
  const std::vector<Channels> all_wanted = measure_channels(observer, source, inputs, few, "");

  auto wanted = all_wanted.begin();
  for (const Wave& wave : waves) {
    const Assembly network = assemble(source, placement, ranges, constants);
    inputs.clear();
    for (const Node* layer : wave) inputs.push_back(network.layer_inputs[layer->id]);
    const std::vector<Channels> found = measure_channels(observer, network.graph, inputs, few, "");
    for (size_t k = 0; k < wave.size(); ++k, ++wanted) {
      if (found[k].size() != wanted->size() || found[k].empty()) continue;
      Int8Constants& own = constants[wave[k]->id];
      const Matrix weights = Matrix::of(*wave[k], own.weights);
      Floats shifts;
      for (size_t c = 0; c < found[k].size(); ++c)
        shifts.resize(shifts.size() + weights.taps, static_cast<float>(found[k][c].mean - (*wanted)[c].mean));
      for (int64_t r = 0; r < weights.rows; ++r)
        own.bias[r] -= dot(weights.row(r), &shifts[weights.first_term(r)], weights.columns);
    }
    observer.report("correcting biases", &wave - waves.data() + 1, waves.size());
  }
}

}  // namespace ferrule::quantizer
