#include "comparison/comparison.h"

#include <algorithm>
#include <numeric>

#include "conversion.h"
#include "inputs/inputs.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr double kFloatTolerance = 1e-3;
/// For 16-bit floats, and for quantised values that round the other way and so shift later layers.
constexpr double kRoundedTolerance = 0.03;
/// Between a quantised model and its original, single elements are this far apart when all is well.
constexpr double kQuantizedTwinTolerance = 0.25;

bool has_tensor(const std::vector<NodeInfo>& nodes, bool (*suits)(const NodeInfo&, const ElementType&)) {
  return std::ranges::any_of(nodes, [&](const NodeInfo& node) { return suits(node, node.outputs.front().type); });
}

double default_tolerance(const Model& subject, const Model& baseline, bool is_twin, Precision precision) {
  std::vector<NodeInfo> nodes = subject.nodes();
  if (is_twin) std::ranges::move(baseline.nodes(), std::back_inserter(nodes));
  const bool is_quantized = has_tensor(nodes, [](const NodeInfo& node, const ElementType& type) {
    return type.quantization() || node.operators.find("Quantize") != std::string::npos;
  });
  const bool has_halves = has_tensor(nodes, [](const NodeInfo& /*node*/, const ElementType& type) {
    return type == DataType::Float16 || type == DataType::BFloat16;
  });
  if (is_twin && is_quantized) return kQuantizedTwinTolerance;
  // A twin's weights may be narrower, which its tensors do not show.
  return is_twin || is_quantized || has_halves || precision == Precision::Fast ? kRoundedTolerance : kFloatTolerance;
}

size_t position_of(const std::vector<Port>& ports, const std::string& name) {
  return std::ranges::find(ports, name, &Port::name) - ports.begin();
}

class Comparer {
 public:
  Comparer(const Options& subject, const Options& baseline) : subject_(subject), baseline_(baseline) {}

  Comparison compare(double tolerance) {
    Comparison result = compare_whole(tolerance);
    if (result.layers.empty()) return result;
    measure_as_outputs(result.layers);
    const auto departs = [&](const Layer& layer) { return result.departs(layer); };
    if (const auto first = std::ranges::find_if(result.layers, departs); first != result.layers.end()) {
      result.culprit = first - result.layers.begin();
    } else if (std::ranges::any_of(result.outputs, departs)) {
      find_fused_culprit(result);
    }
    return result;
  }

 private:
  Comparison compare_whole(double tolerance) {
    const Model subject = Model::load(subject_.model, subject_.load);
    const Model baseline = Model::load(baseline_.model, baseline_.load);
    runs_ = read_inputs(subject, subject_, Missing::MakeUp);
    Comparison result{
        .outputs = pair_outputs(subject.outputs(subject_.signature), baseline.outputs(subject_.signature)),
        .tolerance = tolerance};
    // First, since some models have nodes to list only once they have run.
    measure(subject, baseline, result.outputs);
    if (subject_.signature.empty()) result.layers = pair_layers(subject, baseline);
    if (tolerance < 0) {
      result.tolerance =
          default_tolerance(subject, baseline, subject_.model != baseline_.model, subject_.load.precision);
    }
    return result;
  }

  /// The real numbers that the subject sees, in the baseline's own types and order.
  static Inputs for_baseline(const Inputs& inputs, const std::vector<Port>& ports, const std::vector<Port>& theirs) {
    if (ports.size() != theirs.size()) {
      fail("the models are not twins: one has {} input(s) and the other {}", theirs.size(), ports.size());
    }
    const bool by_name = std::ranges::is_permutation(ports, theirs, {}, &Port::name, &Port::name);
    Inputs result;
    for (const Port& port : theirs) {
      const size_t k = by_name ? position_of(ports, port.name) : result.size();
      result.push_back(converted(as_port_type(inputs[k], ports[k].type), port.type));
    }
    return result;
  }

  void measure(const Model& subject, const Model& baseline, std::span<Layer> layers) const {
    const std::string& signature = subject_.signature;
    Session ours(subject, subject_.session);
    Session theirs(baseline, baseline_.session);
    for (const Inputs& inputs : runs_) {
      const std::vector<Tensor> actual = ours.run(inputs, signature);
      const std::vector<Tensor> expected =
          theirs.run(for_baseline(inputs, subject.inputs(signature), baseline.inputs(signature)), signature);
      for (Layer& layer : layers) {
        layer.difference.add(actual[position_of(subject.outputs(signature), layer.tensor.name)],
                             expected[position_of(baseline.outputs(signature), layer.baseline_tensor)]);
      }
    }
  }

  void measure_as_outputs(std::span<Layer> layers) const {
    LoadOptions ours = subject_.load;
    LoadOptions theirs = baseline_.load;
    for (const Layer& layer : layers) {
      ours.outputs.push_back(layer.tensor.name);
      theirs.outputs.push_back(layer.baseline_tensor);
    }
    const Model subject = Model::load(subject_.model, ours);
    measure(subject, Model::load(baseline_.model, theirs), layers);
    for (const StepInfo& step : subject.steps()) {
      for (Layer& layer : layers) {
        const bool makes_it = layer.node == step.name || std::ranges::count(step.writes, layer.tensor.name) > 0;
        if (makes_it && (layer.backend.empty() || layer.backend == "runtime")) layer.backend = step.backend;
      }
    }
  }

  /// By a layer's position: whether `last` depends on it.
  static std::vector<bool> ancestors(const std::vector<Layer>& layers, size_t last) {
    std::vector<bool> marked(layers.size());
    for (size_t k = last + 1; k-- > 0;) {
      if (k != last && !marked[k]) continue;
      for (const size_t source : layers[k].sources) marked[source] = true;
    }
    return marked;
  }

  /// A model that is cut at one layer is fused as usual up to there. So this bisects: a cut that departs leaves only
  /// its ancestors as suspects, and one that agrees clears them.
  void find_fused_culprit(Comparison& result) const {
    std::vector<size_t> suspects(result.layers.size());
    std::iota(suspects.begin(), suspects.end(), 0);
    while (!suspects.empty()) {
      const size_t middle = suspects[suspects.size() / 2];
      Layer cut = result.layers[middle];
      cut.difference = {};
      measure_as_outputs({&cut, 1});
      const bool departs = result.departs(cut);
      const std::vector<bool> before = ancestors(result.layers, middle);
      std::erase_if(suspects, [&](size_t k) { return k == middle || before[k] != departs; });
      if (!departs) continue;
      result.layers[middle] = cut;
      result.culprit = middle;
      result.only_when_fused = true;
    }
  }

  const Options& subject_;
  const Options& baseline_;
  std::vector<Inputs> runs_;
};

}  // namespace

Comparison compare(const Options& subject, const Options& baseline, double tolerance) {
  return Comparer(subject, baseline).compare(tolerance);
}

}  // namespace ferrule::cli
