#include "quantize/blocks/block_scheme.h"

#include <algorithm>
#include <cmath>

#include "base/budget.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "formats/onnx/export/block_patch.h"
#include "formats/onnx/export/export.h"
#include "ops/compose.h"
#include "ops/product.h"
#include "ops/replay.h"
#include "passes/match.h"
#include "quantize/weights/rounding.h"
#include "runtime/model/model_impl.h"

namespace ferrule::quantizer {
namespace {

/// The kernels round activations in runs of this many too.
constexpr int64_t kBlock = 32;

/// A constant matrix, and the first product that it is the weights of. It may be an embedding too.
struct Layer {
  const Node* product;
  Value* constant;
  /// Whether the constant is [outputs, terms], which the product reads through a Transpose.
  bool is_transposed = false;
  /// Null if it can be quantised.
  const char* refusal = nullptr;
  /// [outputs, terms]. The wide one is absent if it is float.
  Tensor narrow;
  Tensor wide;
};

std::optional<Layer> layer_at(const Node& node) {
  if (!node.as<MatMul>() || !is_float(node.output()->type.data_type()) || node.input(kInput)->data) return std::nullopt;
  Layer layer{&node, node.input(kWeights)};
  for (; produced_by<Transpose>(layer.constant); layer.constant = passes::operand(layer.constant))
    layer.is_transposed ^= !std::ranges::is_sorted(produced_by<Transpose>(layer.constant)->order);
  if (produced_by<Cast>(layer.constant)) layer.constant = passes::operand(layer.constant);
  const Value* constant = layer.constant;
  if (constant->producer || !constant->data || constant->rank() != 2 || constant->data.size() == 0) return std::nullopt;
  if (Matrix::shape_of(node).columns % kBlock != 0) layer.refusal = "its count of terms is no multiple of 32";
  return layer;
}

/// Unsigned, about the middle of their range, as ONNX Runtime's operators take them.
Tensor rounded(const Matrix& weights, const Hessian& hessian, int bits, int threads) {
  // At 8 bits a scale for each 64 weights loses next to nothing, and saves a twentieth of the bytes.
  const int64_t block = bits == 8 && weights.columns % (2 * kBlock) == 0 ? 2 * kBlock : kBlock;
  const Grid grid = Grid::by_blocks(weights, hessian, bits, block, threads);
  const Tensor codes = round_with_feedback(weights, grid, hessian, threads);
  const int32_t middle = 1 << (bits - 1);
  const Quantization parameters{grid.scales, std::vector<int32_t>(grid.scales.size(), middle), 1, block};
  Tensor packed({bits == 4 ? DataType::UInt4 : DataType::UInt8, parameters}, codes.shape());
  const int8_t* from = codes.data<int8_t>();
  for (uint8_t& byte : std::span(packed.data<uint8_t>(), packed.byte_size())) {
    byte = static_cast<uint8_t>(*from++ + middle);
    if (bits == 4) byte |= (*from++ + middle) << 4;
  }
  return packed;
}

/// For a decoder with ONNX Runtime's fused operators, which the exporter would spell out as slower ones; else null.
std::unique_ptr<onnx::BlockPatch> patch_for(const Model& model, const SourceGraph& source) {
  const Model::Impl& loaded = Model::Impl::of(model);
  const std::shared_ptr<ModelFiles>& files = loaded.source.files();
  const bool has_own_ports = loaded.options.outputs.empty() && loaded.options.inputs.empty();
  if (!files || !has_own_ports || !DecoderInputs::find(source.signature)) return nullptr;
  ModelFiles::OwnCopies own;
  const SharedBytes file = files->main(own);
  if (format_of(file.bytes) != FileFormat::Onnx) return nullptr;
  return within(loaded.options.limits, [&] {
    return onnx::BlockPatch::open(file, [&](std::string_view place) { return files->external(place, own); });
  });
}

class BlockScheme final : public Scheme {
 public:
  BlockScheme(const Observer& observer, const Model& model, const Samples& samples, int bits)
      : source_(observer.source), patch_(patch_for(model, source_)), bits_(bits) {
    find_layers();
    std::vector<const Node*> products;
    for (const Layer* layer : layers_) products.push_back(layer->product);
    for_each_hessian(observer, source_.graph, products, samples, [&](size_t k, const Hessian& hessian) {
      Layer& layer = *layers_[k];
      const Tensor& data = layer.constant->data;
      const Matrix weights = Matrix::of(*layer.product, layer.is_transposed ? data.permute(Ints{1, 0}) : data);
      require(std::ranges::all_of(weights.values, [](float weight) { return std::isfinite(weight); }),
              ferrule::describe(*layer.product), " has weights that are not finite");
      layer.narrow = rounded(weights, hessian, bits, observer.threads);
      if (bits == 4) layer.wide = rounded(weights, hessian, 8, observer.threads);
    });
  }

  /// A decoder's time goes to reading its weights.
  std::vector<double> prices() const override {
    std::vector<double> prices;
    for (const Layer* layer : layers_) prices.push_back(static_cast<double>(layer->narrow.size()));
    return prices;
  }

  Graph probe(size_t layer) const override {
    Tensors forms(layers_.size());
    forms[layer] = layers_[layer]->narrow;
    return graph_with(forms);
  }

  std::string file(const Widened& widened) const override {
    Tensors forms;
    for (const Layer* layer : layers_) forms.push_back(widened[forms.size()] ? layer->wide : layer->narrow);
    if (!patch_) {
      Graph graph = graph_with(forms);
      return onnx::export_model(graph, source_.signature, source_.metadata);
    }
    onnx::BlockPatch::Matrices matrices;
    for (size_t k = 0; k < forms.size(); ++k) {
      if (forms[k]) matrices[layers_[k]->constant->name] = forms[k];
    }
    return patch_->write(matrices);
  }

  std::vector<QuantizedLayer> describe(const std::vector<std::string>& reasons) const override {
    std::vector<QuantizedLayer> described;
    auto reason = reasons.begin();
    for (const Layer& layer : all_) {
      if (layer.refusal) {
        described.push_back({layer.product->name, 0, layer.refusal});
      } else {
        described.push_back({layer.product->name, reason->empty() ? bits_ : layer.wide ? 8 : 0, *reason});
        ++reason;
      }
    }
    return described;
  }

 private:
  void find_layers() {
    std::vector<bool> is_taken(source_.graph.value_count());
    for (const Node* node : source_.graph.nodes()) {
      std::optional<Layer> layer = layer_at(*node);
      if (!layer || is_taken[layer->constant->id]) continue;
      is_taken[layer->constant->id] = true;
      if (patch_ && !patch_->can_replace(layer->constant->name))
        layer->refusal = "another kind of node reads its weights";
      all_.push_back(*layer);
    }
    for (Layer& layer : all_) {
      if (!layer.refusal) layers_.push_back(&layer);
    }
    require(!layers_.empty(),
            "there is nothing to quantise: the model has no matrix product with constant weights and a ",
            "multiple of ", kBlock, " terms, outside control flow");
  }

  /// Each layer has its weights in `forms`, or else keeps its own.
  Graph graph_with(const Tensors& forms) const {
    Graph graph;
    Replay copy(source_.graph, graph);
    copy.make_inputs(infos_of(source_.graph.inputs()));
    for (size_t k = 0; k < forms.size(); ++k) {
      if (!forms[k]) continue;
      const Layer& layer = *layers_[k];
      // Other engines look for the weights right before their product. A table that is shared is written once, though.
      const bool is_shared = layer.constant->uses.size() > 1 || layer.product->input(kWeights)->uses.size() > 1;
      const Value* replaced = is_shared ? layer.constant : layer.product->input(kWeights);
      const Tensor codes = is_shared && layer.is_transposed ? forms[k] : forms[k].permute(Ints{1, 0});
      copy.bind(replaced, cast(graph, graph.constant(codes, layer.constant->name), replaced->type));
    }
    for (size_t k = 0; k < forms.size(); ++k) {
      if (forms[k]) copy(layers_[k]->product->output())->producer->op = MatMul{.allows_int8_input = true};
    }
    copy.finish(source_.graph.outputs());
    return graph;
  }

  const SourceGraph& source_;
  const std::unique_ptr<onnx::BlockPatch> patch_;
  const int bits_;
  std::vector<Layer> all_;
  /// Those that have no refusal.
  std::vector<Layer*> layers_;
};

}  // namespace

std::unique_ptr<Scheme> make_block_scheme(const Observer& observer, const Model& model, const Samples& samples,
                                          int bits) {
  return std::make_unique<BlockScheme>(observer, model, samples, bits);
}

}  // namespace ferrule::quantizer
