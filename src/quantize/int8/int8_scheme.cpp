#include "quantize/int8/int8_scheme.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "derive/save.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/recurrent.h"
#include "ops/convolution.h"
#include "ops/product.h"
#include "ops/replay.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "quantize/int8/bias_correction.h"
#include "quantize/int8/equalize.h"
#include "quantize/weights/rounding.h"

namespace ferrule::quantizer {
namespace {

Tensor with_row_scales(const Tensor& codes, const Grid& grid) {
  return codes.reinterpret({DataType::Int8, Quantization{grid.scales, std::vector<int32_t>(grid.scales.size())}});
}

bool are_finite(const Tensor& weights) {
  Floats values(weights.size());
  read_floats(weights, values.data());
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

Tensor rounded_table(const Tensor& table) {
  Matrix rows{table.shape()[0], table.shape()[1], 1, 1, Floats(table.size())};
  read_floats(table, rows.values.data());
  Tensor rounded = with_row_scales({DataType::Int8, table.shape()}, Grid::by_rows(rows));
  copy({DataType::Float32, table.shape(), rows.values.data()}, rounded);
  return rounded;
}

/// Whether rounding the input would alone add a tenth to the layer's results. That happens where some channels are far
/// larger than those that the weights depend on.
bool drowns_input(const Matrix& weights, const Hessian& hessian, const Rounding& input) {
  constexpr double kMostNoise = 0.1 * 0.1;
  Floats squares(weights.columns);
  double noise = 0;
  double signal = 0;
  for (int64_t r = 0; r < weights.rows; ++r) {
    for (int64_t k = 0; k < weights.columns; ++k) squares[k] = weights.row(r)[k] * weights.row(r)[k];
    noise += input.noise * dot(weights.row(r), weights.row(r), weights.columns);
    signal += dot(squares.data(), &hessian.mean_squares[weights.first_term(r)], weights.columns);
  }
  return noise > kMostNoise * signal;
}

Int8Constants rounded_layer(const Node& layer, Matrix weights, const Hessian& hessian, const ElementType& input,
                            int threads) {
  const Value* bias = layer.input(kBias);
  Int8Constants constants{.bias = bias ? reals(bias->data.broadcast({weights.rows})) : Reals(weights.rows)};
  // A dead channel's weights are all but zero. Their scale must still let int32 hold its bias, with room for the sum.
  constexpr double kMostBiasUnits = 1 << 28;
  Grid grid = Grid::by_rows(weights);
  for (int64_t r = 0; r < weights.rows; ++r) {
    const double least = std::abs(constants.bias[r]) / scale_of(input) / kMostBiasUnits;
    grid.scales[r] = std::max(grid.scales[r], static_cast<float>(least));
  }
  const Tensor codes = round_with_feedback(weights, grid, hessian, threads);
  constants.weights = as_weights_of(layer, with_row_scales(codes, grid));
  // The bias makes up for what the weights' errors do to the mean.
  for (int64_t r = 0; r < weights.rows; ++r) {
    const int8_t* own = codes.data<int8_t>() + r * weights.columns;
    for (int64_t k = 0; k < weights.columns; ++k) weights.row(r)[k] -= static_cast<float>(own[k]) * grid.scales[r];
    constants.bias[r] += dot(weights.row(r), &hessian.means[weights.first_term(r)], weights.columns);
  }
  return constants;
}

class Int8Scheme final : public Scheme {
 public:
  Int8Scheme(const Observer& observer, Samples samples)
      : observer_(observer),
        samples_(std::move(samples)),
        graph_(replay(observer.source.graph, infos_of(observer.source.graph.inputs()))) {
    // Batch norms are then folded, and activations are single nodes.
    canonicalize(graph_);
    // A node that cannot be written is an error now, and not after the work.
    write(replay(graph_, infos_of(graph_.inputs())));
    equalize(observer, graph_, samples_);

    refusals_.resize(graph_.node_count());
    for (const Node* node : graph_.nodes()) {
      if (node->as<ConvTranspose>()) refusals_[node->id] = "it is a transposed convolution";
      if (node->as<Rnn>() || node->as<Gru>() || node->as<Lstm>()) refusals_[node->id] = "it is a recurrent cell";
      if (!is_layer(*node) && !is_embedding(*node)) continue;
      if (are_finite(node->input(is_layer(*node) ? size_t{kWeights} : 0)->data)) {
        layers_.push_back(node);
      } else {
        refusals_[node->id] = "it has weights that are not finite";
      }
    }
    keep_placed_layers();
    ranges_ = choose_ranges(observer, graph_, place({}), samples_);
    round_weights();
    keep_placed_layers();
  }

  /// In multiply-adds. An element that passes through memory takes about as long as 16, on Zen 3.
  std::vector<double> prices() const override {
    constexpr double kElementCost = 16;
    Values outputs;
    for (const Node* layer : layers_) outputs.push_back(layer->output());
    std::vector<double> prices;
    for (const int64_t count : element_counts(graph_, outputs, samples_[0])) {
      const Node& layer = *layers_[prices.size()];
      // An embedding saves only space. It is priced as a product of one row by its table.
      const int64_t work = is_layer(layer) ? count * Matrix::shape_of(layer).columns : layer.input(0)->data.size();
      prices.push_back(static_cast<double>(work) + kElementCost * static_cast<double>(count + 1));
    }
    return prices;
  }

  /// The layer also answers for the nodes on integers that follow it, up to the next layers.
  Graph probe(size_t layer) const override {
    Placement placement = place({});
    std::vector<size_t> owners(graph_.node_count());
    for (const Node* node : graph_.nodes()) {
      if (!placement.on_integers[node->id]) continue;
      size_t& owner = owners[node->id];
      for (const Value* input : data_inputs(*node))
        owner = std::max(owner, input->producer ? owners[input->producer->id] : 0);
      if (constants_[node->id].weights) owner = node->id + 1;
      placement.on_integers[node->id] = owner == layers_[layer]->id + 1;
    }
    return assemble(graph_, placement, ranges_, constants_).graph;
  }

  std::string file(const Widened& widened) const override {
    return write(assemble(graph_, place(widened), ranges_, constants_).graph);
  }

  std::optional<std::string> refined_file(const Widened& widened) const override {
    const Placement placement = place(widened);
    std::vector<Int8Constants> corrected = constants_;
    correct_biases(observer_, graph_, placement, ranges_, samples_, corrected);
    return write(assemble(graph_, placement, ranges_, corrected).graph);
  }

  std::vector<QuantizedLayer> describe(const std::vector<std::string>& reasons) const override {
    Widened widened;
    for (const std::string& reason : reasons) widened.push_back(!reason.empty());
    const Placement placement = place(widened);
    std::vector<QuantizedLayer> described;
    size_t next = 0;
    for (const Node* node : graph_.nodes()) {
      if (next < layers_.size() && layers_[next] == node) {
        const bool is_narrow = placement.on_integers[node->id];
        described.push_back(
            {node->name, is_narrow ? 8 : 0, is_narrow || widened[next] ? reasons[next] : kBeforeFloats});
        ++next;
      } else if (refusals_[node->id]) {
        described.push_back({node->name, 0, refusals_[node->id]});
      }
    }
    return described;
  }

 private:
  static constexpr const char* kBeforeFloats = "it is a grouped convolution whose results are wanted as floats";

  /// An empty `widened` widens none.
  Placement place(const Widened& widened) const {
    std::vector<bool> is_narrow(graph_.node_count());
    for (size_t k = 0; k < layers_.size(); ++k)
      is_narrow[layers_[k]->id] = !refusals_[layers_[k]->id] && (widened.empty() || !widened[k]);
    return {graph_, is_narrow};
  }

  void keep_placed_layers() {
    const Placement placement = place({});
    for (const Node* layer : layers_) {
      if (!placement.on_integers[layer->id] && !refusals_[layer->id]) refusals_[layer->id] = kBeforeFloats;
    }
    const char* first_refusal = layers_.empty() ? nullptr : refusals_[layers_[0]->id];
    std::erase_if(layers_, [&](const Node* layer) { return refusals_[layer->id] != nullptr; });
    require(!layers_.empty(), "there is nothing to quantise: ",
            first_refusal
                ? text("every layer has to stay float, the first because ", first_refusal)
                : "the model has no convolution or matrix product with constant weights, outside control flow");
  }

  void round_weights() {
    constants_.resize(graph_.node_count());
    std::vector<const Node*> products;
    for (const Node* layer : layers_) {
      if (is_layer(*layer)) {
        products.push_back(layer);
      } else {
        constants_[layer->id].weights = rounded_table(layer->input(0)->data);
      }
    }
    for_each_hessian(observer_, graph_, products, samples_, [&](size_t k, const Hessian& hessian) {
      const Node& layer = *products[k];
      const size_t input = layer.input(kInput)->id;
      const Rounding& fixed = ranges_.fixed[input];
      Matrix weights = Matrix::of(layer, layer.input(kWeights)->data);
      if (drowns_input(weights, hessian, layer.as<MatMul>() ? ranges_.by_rows[input].value_or(fixed) : fixed)) {
        refusals_[layer.id] = "its input mixes scales that 8 bits cannot hold together";
      } else {
        constants_[layer.id] = rounded_layer(layer, std::move(weights), hessian, fixed.type, observer_.threads);
      }
    });
  }

  std::string write(Graph graph) const {
    graph.tidy();
    return onnx_file_of(graph, observer_.source);
  }

  const Observer& observer_;
  const Samples samples_;
  /// In float, equalised.
  Graph graph_;
  /// Those that can be quantised, embeddings included.
  std::vector<const Node*> layers_;
  Ranges ranges_;
  // By the nodes' ids. A refusal says why a layer can only be float.
  std::vector<const char*> refusals_;
  std::vector<Int8Constants> constants_;
};

}  // namespace

std::unique_ptr<Scheme> make_int8_scheme(const Observer& observer, const Samples& samples) {
  return std::make_unique<Int8Scheme>(observer, samples);
}

}  // namespace ferrule::quantizer
