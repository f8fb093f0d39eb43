#include "comparison/layers.h"

#include <algorithm>
#include <map>

#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// From the subject's tensors to the baseline's.
using Pairs = std::map<std::string, std::string>;

bool have_same_shape(const Port& a, const Port& b) {
  const auto agree = [](int64_t x, int64_t y) { return x == y || x == Axis::kFree || y == Axis::kFree; };
  return !a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, agree, &Axis::size, &Axis::size);
}

/// Quantising a model adds conversions, and moves activations into the range of a type.
std::string_view main_operator(const NodeInfo& node) {
  for (const std::string_view word : split(node.operators, ' ')) {
    if (word != "+" && word != "Cast" && word != "Quantize" && word != "Dequantize" && word != "Reinterpret")
      return word;
  }
  return {};
}

/// A quantiser may leave a Relu or a Clip to the range of a type, and give its name to the result of the layer before.
bool has_dropped(const NodeInfo& activation, const NodeInfo& namesake) {
  const std::string_view main = main_operator(namesake);
  return activation.operators == "Clamp" && activation.inputs.size() == 1 && !main.empty() &&
         namesake.operators.find("Clamp") == std::string::npos && !namesake.outputs.front().type.quantization();
}

Pairs pair_by_name(const std::vector<NodeInfo>& subject, const std::vector<NodeInfo>& baseline) {
  std::map<std::string_view, std::pair<const NodeInfo*, const Port*>> theirs;
  for (const NodeInfo& node : baseline) {
    for (const Port& port : node.outputs) theirs[port.name] = {&node, &port};
  }
  Pairs pairs;
  for (const NodeInfo& node : subject) {
    for (const Port& port : node.outputs) {
      const auto found = theirs.find(port.name);
      if (found == theirs.end() || !have_same_shape(port, *found->second.second)) continue;
      const NodeInfo& twin = *found->second.first;
      const std::string& own_name = has_dropped(node, twin) ? node.inputs[0] : port.name;
      pairs[own_name] = has_dropped(twin, node) ? twin.inputs[0] : port.name;
    }
  }
  return pairs;
}

Pairs pair_by_position(std::vector<NodeInfo> subject, std::vector<NodeInfo> baseline) {
  const auto only_converts = [](const NodeInfo& node) { return main_operator(node).empty(); };
  std::erase_if(subject, only_converts);
  std::erase_if(baseline, only_converts);
  const auto are_alike = [](const NodeInfo& a, const NodeInfo& b) {
    return main_operator(a) == main_operator(b) && std::ranges::equal(a.outputs, b.outputs, have_same_shape);
  };
  Pairs pairs;
  if (!std::ranges::equal(subject, baseline, are_alike)) return pairs;
  for (size_t n = 0; n < subject.size(); ++n) {
    for (size_t k = 0; k < subject[n].outputs.size(); ++k)
      pairs[subject[n].outputs[k].name] = baseline[n].outputs[k].name;
  }
  return pairs;
}

}  // namespace

std::vector<Layer> pair_layers(const Model& subject, const Model& baseline) {
  const std::vector<NodeInfo> nodes = subject.nodes();
  const std::vector<NodeInfo> theirs = baseline.nodes();
  const Pairs pairs = std::max(pair_by_name(nodes, theirs), pair_by_position(nodes, theirs),
                               [](const Pairs& a, const Pairs& b) { return a.size() < b.size(); });

  std::vector<Layer> layers;
  // For each tensor: its own layer, or else the nearest ones that it depends on.
  std::map<std::string_view, std::vector<size_t>> nearest;
  for (const NodeInfo& node : nodes) {
    std::vector<size_t> sources;
    for (const std::string& input : node.inputs) std::ranges::copy(nearest[input], std::back_inserter(sources));
    std::ranges::sort(sources);
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
    for (const Port& port : node.outputs) {
      const auto pair = pairs.find(port.name);
      nearest[port.name] = pair == pairs.end() ? sources : std::vector{layers.size()};
      if (pair != pairs.end()) layers.push_back({node.name, node.operators, port, pair->second, sources});
    }
  }
  return layers;
}

std::vector<Layer> pair_outputs(const std::vector<Port>& subject, const std::vector<Port>& baseline) {
  if (subject.size() != baseline.size()) {
    fail("the models are not twins: one has {} output(s) and the other {}", baseline.size(), subject.size());
  }
  const bool by_name = std::ranges::is_permutation(subject, baseline, {}, &Port::name, &Port::name);
  std::vector<Layer> layers;
  for (size_t k = 0; k < subject.size(); ++k) {
    layers.push_back({.tensor = subject[k], .baseline_tensor = by_name ? subject[k].name : baseline[k].name});
  }
  return layers;
}

}  // namespace ferrule::cli
