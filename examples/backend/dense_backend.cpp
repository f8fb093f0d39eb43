// A back end for an imaginary accelerator that knows one thing: a dense layer, y = clamp(x w + bias), in float32. Loops
// on the host stand in for the device. docs/backends.md walks through this file.

#include <ferrule/backend.h>
#include <ferrule/ops.h>

#include <algorithm>
#include <map>

namespace {

using namespace ferrule;
using backend::Node;
using backend::Subgraph;
using backend::Value;

/// A product, a clamp, or the two fused.
struct Layer {
  /// Positions in the subgraph, which are the same whatever the sizes.
  std::vector<size_t> nodes;
  /// Absent without a product. The weights are packed as [outputs, inputs].
  Tensor weights;
  Tensor bias;
  float lowest = -kInfinity;
  float highest = kInfinity;

  void run(const float* x, float* y, int64_t results) const {
    for (int64_t i = 0; i < results; ++i) y[i] = std::min(std::max(weights ? sum(x, i) : x[i], lowest), highest);
  }

  float sum(const float* x, int64_t result) const {
    const int64_t outputs = weights.shape()[0];
    const int64_t inputs = weights.shape()[1];
    const float* row = x + result / outputs * inputs;
    const float* filter = weights.data<float>() + result % outputs * inputs;
    float total = bias ? bias.data<float>()[result % outputs] : 0;
    for (int64_t k = 0; k < inputs; ++k) total += row[k] * filter[k];
    return total;
  }
};

/// For one set of sizes. It allocates now, so that a run need not.
class DensePlan : public backend::Plan {
 public:
  DensePlan(const std::vector<Layer>& layers, const Subgraph& sized)
      : layers_(layers), sized_(sized), addresses_(sized.values.size()) {
    for (const Layer& layer : layers) {
      const Value& result = sized.nodes[layer.nodes.back()].output();
      if (std::ranges::count(sized.outputs, &result) > 0) continue;
      addresses_[result.id] = temporaries_.emplace_back(result.type, result.shape).data();
    }
  }

  void run(const backend::Call& call) override {
    for (size_t k = 0; k < call.inputs.size(); ++k) addresses_[sized_.inputs[k]->id] = call.inputs[k].host;
    for (size_t k = 0; k < call.outputs.size(); ++k) addresses_[sized_.outputs[k]->id] = call.outputs[k].host;
    for (const Layer& layer : layers_) {
      const Value& x = *sized_.nodes[layer.nodes.front()].input(0);
      const Value& y = sized_.nodes[layer.nodes.back()].output();
      layer.run(static_cast<float*>(addresses_[x.id]), static_cast<float*>(addresses_[y.id]), element_count(y.shape));
    }
  }

 private:
  const std::vector<Layer>& layers_;
  const Subgraph& sized_;
  std::vector<Tensor> temporaries_;
  /// By a value's id.
  std::vector<void*> addresses_;
};

/// Once for a model: fuses the nodes, and packs their weights.
class DenseSubgraph : public backend::Compiled {
 public:
  explicit DenseSubgraph(const Subgraph& subgraph) {
    std::map<const Value*, int> uses;
    for (const Value* output : subgraph.outputs) ++uses[output];
    for (const Node& node : subgraph.nodes) ++uses[node.input(0)];

    for (size_t position = 0; position < subgraph.nodes.size(); ++position) {
      const Node& node = subgraph.nodes[position];
      const Node* previous = position > 0 ? &subgraph.nodes[position - 1] : nullptr;
      const Unary* clamp = node.as<Unary>();
      // A product's own result is lost in a fusion, so nothing else may need it.
      const bool fuses = clamp && previous && previous->as<MatMul>() && node.input(0) == &previous->output() &&
                         uses[node.input(0)] == 1;
      Layer& layer = fuses ? layers_.back() : layers_.emplace_back();
      layer.nodes.push_back(position);
      if (clamp) {
        layer.lowest = clamp->alpha;
        layer.highest = clamp->beta;
      } else {
        layer.weights = packed(node.input(1)->constant.permute(Ints{1, 0}));
        if (node.input(2)) layer.bias = packed(node.input(2)->constant);
      }
    }
  }

  std::unique_ptr<backend::Plan> plan(const Subgraph& sized) const override {
    return std::make_unique<DensePlan>(layers_, sized);
  }

  std::vector<backend::Step> steps() const override {
    std::vector<backend::Step> steps;
    for (const Layer& layer : layers_) steps.push_back({layer.nodes});
    return steps;
  }

 private:
  /// A constant may be float16, quantised or strided, and `copy` makes plain floats of any of them.
  static Tensor packed(const Tensor& constant) {
    Tensor floats(DataType::Float32, constant.shape());
    copy(constant, floats);
    return floats;
  }

  std::vector<Layer> layers_;
};

class DenseContext : public backend::Context {
 public:
  std::string refusal(const Node& node) const override {
    const Unary* unary = node.as<Unary>();
    if (!node.as<MatMul>() && !(unary && unary->kind == UnaryKind::Clamp)) return "it has only products and clamps";
    if (node.input(0)->type != DataType::Float32 || node.output().type != DataType::Float32)
      return "it has only float32";
    if (node.input(0)->constant) return "the input is a constant";
    if (unary) return {};
    if (!node.input(1)->constant || node.input(1)->shape.size() != 2) return "the weights are not one constant matrix";
    if (node.input(2) && !node.input(2)->constant) return "the bias is no constant";
    return node.input(4) ? "the weights have zero points" : "";
  }

  std::unique_ptr<backend::Compiled> compile(const Subgraph& subgraph) override {
    return std::make_unique<DenseSubgraph>(subgraph);
  }
};

class DenseBackend : public backend::Backend {
 public:
  std::vector<std::string> devices() const override { return {"an imaginary accelerator"}; }

  std::unique_ptr<backend::Context> open(const BackendOptions& options, Precision /*precision*/) const override {
    if (!options.settings.empty()) throw Error("it has no settings");
    return std::make_unique<DenseContext>();
  }
};

}  // namespace

FERRULE_PLUGIN(DenseBackend)
