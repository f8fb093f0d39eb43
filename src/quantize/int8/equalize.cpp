#include "quantize/int8/equalize.h"

#include <algorithm>
#include <cmath>

#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "ops/resize.h"
#include "ops/term.h"
#include "passes/match.h"
#include "quantize/int8/placement.h"
#include "quantize/measure/channels.h"
#include "quantize/weights/matrix.h"
#include "tensor/elements.h"

namespace ferrule::quantizer {
namespace {

/// Whether a positive factor for each channel of its inputs comes out as the same factor of its result. The upper bound
/// of a clamp is no bar, since a channel that reaches it has the widest range, and so the factor 1.
bool passes_factors(const Node& node) {
  if (node.inputs.empty() || node.output()->rank() == 0 || node.output()->type != DataType::Float32) return false;
  const auto has_same_channels = [&](const Value* x) {
    return !x->data && x->rank() > 0 && x->shape.back() == node.output()->shape.back();
  };
  const auto spares_channels = [&](const Ints& axes) { return !contains(axes, std::ssize(node.input(0)->shape) - 1); };
  if (const auto* op = node.as<Binary>()) {
    return op->kind == BinaryKind::Add && std::ranges::all_of(node.inputs, has_same_channels);
  }
  if (!has_same_channels(node.input(0))) return false;
  if (const auto* op = node.as<Unary>())
    return op->kind == UnaryKind::LeakyRelu || (op->kind == UnaryKind::Clamp && op->alpha == 0);
  if (const auto* op = node.as<Reduce>()) return op->kind == ReduceKind::Mean && spares_channels(op->axes);
  if (const auto* op = node.as<Pad>()) return !node.input(2) && spares_channels(op->axes);
  if (const auto* op = node.as<Resize>()) return op->extrapolation == 0 && spares_channels(op->axes);
  return node.as<Pool>() || kind_of(node.op) == OpKind::Reshaping;
}

/// Tensors that must share their factors.
struct Region {
  /// The layers that make them. If there are none, a Mul takes the division.
  std::vector<Node*> makers;
  std::vector<Node*> readers;
  /// Those whose ranges count: the readers' inputs, in their order, and then the results of clamps.
  Values measured;
};

/// None if anything else makes or reads one of its tensors.
std::optional<Region> region_around(Value* start, std::vector<bool>& is_seen) {
  Region region;
  Values members;
  Values clamped;
  const auto join = [&](Value* value) {
    if (!is_seen[value->id]) members.push_back(value);
    is_seen[value->id] = true;
  };
  bool is_closed = true;
  join(start);
  for (size_t k = 0; k < members.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
    Value* value = members[k];
    Node* maker = value->producer;
    if (maker && is_layer(*maker)) {
      region.makers.push_back(maker);
    } else if (maker && passes_factors(*maker)) {
      std::ranges::for_each(data_inputs(*maker), join);
      if (passes::is_unary(value, UnaryKind::Clamp)) clamped.push_back(value);
    } else {
      is_closed = false;
    }
    for (const auto [reader, index] : value->uses) {
      if (reader && is_layer(*reader)) {
        region.readers.push_back(reader);
        region.measured.push_back(value);
      } else if (reader && passes_factors(*reader) && index < data_inputs(*reader).size()) {
        join(reader->output());
      } else if (!reader || !reader->as<ShapeOf>()) {
        is_closed = false;
      }
    }
  }
  region.measured.insert(region.measured.end(), clamped.begin(), clamped.end());
  return is_closed ? std::optional(region) : std::nullopt;
}

std::vector<Region> find_regions(const Graph& graph) {
  std::vector<Region> regions;
  std::vector<bool> is_seen(graph.value_count());
  std::vector<bool> is_served(graph.node_count());
  for (const Node* node : graph.nodes()) {
    if (!is_layer(*node) || is_served[node->id]) continue;
    Value* x = node->input(kInput);
    Region region = (is_seen[x->id] ? std::nullopt : region_around(x, is_seen)).value_or(Region());
    for (const Use& use : region.readers.empty() ? x->uses : std::vector<Use>()) {
      if (!use.node || !use.node->as<MatMul>() || !is_layer(*use.node)) continue;
      region.readers.push_back(use.node);
      region.measured.push_back(x);
    }
    for (const Node* reader : region.readers) is_served[reader->id] = true;
    if (!region.readers.empty()) regions.push_back(std::move(region));
  }
  return regions;
}

Matrix weights_of(const Node& layer) { return Matrix::of(layer, layer.input(kWeights)->data); }

/// What rounding the layer's input and weights would add to its results, as a share of their power, were the errors
/// independent.
double noise_with(const Matrix& weights, const Channels& input, const Floats& factors) {
  float lowest = 0;
  float highest = 0;
  for (size_t c = 0; c < input.size(); ++c) {
    lowest = std::min(lowest, input[c].lowest / factors[c]);
    highest = std::max(highest, input[c].highest / factors[c]);
  }
  const double input_step = (highest - lowest) / 255;
  double noise = 0;
  double signal = 0;
  for (int64_t r = 0; r < weights.rows; ++r) {
    double largest = 0;
    double weight_power = 0;
    double input_power = 0;
    int64_t c = weights.input_channel(r, 0);
    for (const float* taps = weights.row(r); taps < weights.row(r) + weights.columns; taps += weights.taps, ++c) {
      const double power = input[c].mean_square / (factors[c] * factors[c]);
      for (int64_t t = 0; t < weights.taps; ++t) {
        const double weight = taps[t] * factors[c];
        largest = std::max(largest, std::abs(weight));
        weight_power += weight * weight;
        input_power += power;
        signal += weight * weight * power;
      }
    }
    noise += (input_step * input_step * weight_power + largest * largest / (127 * 127) * input_power) / 12;
  }
  return signal > 0 ? noise / signal : 0;
}

/// Each is a power of its channel's share of the range: the one that is estimated to give the least noise. Empty if
/// none gains much.
Floats choose_factors(const Region& region, std::span<const Channels> measured) {
  // A channel that the samples hardly excite may be larger in other data. So no share is tiny, and no power is 1.
  constexpr float kLeastShare = 1.0F / 256;
  constexpr float kPowers[] = {0, 0.25F, 0.5F, 0.75F};
  constexpr double kLeastGain = 1.2;
  Floats shares(measured[0].size(), kLeastShare);
  for (const Channels& channels : measured) {
    if (channels.size() != shares.size()) return {};
    const auto reach = [](const Channel& channel) { return std::max(channel.highest, -channel.lowest); };
    const float widest = reach(*std::ranges::max_element(channels, {}, reach));
    if (!std::isnormal(widest)) return {};
    for (size_t c = 0; c < shares.size(); ++c) shares[c] = std::max(shares[c], reach(channels[c]) / widest);
  }
  const auto factors_for = [&](float power) {
    Floats factors = shares;
    for (float& factor : factors) factor = std::pow(factor, power);
    return factors;
  };
  std::array<double, std::size(kPowers)> noises{};
  for (size_t k = 0; k < region.readers.size(); ++k) {
    const Matrix weights = weights_of(*region.readers[k]);
    for (size_t p = 0; p < noises.size(); ++p) noises[p] += noise_with(weights, measured[k], factors_for(kPowers[p]));
  }
  const auto best = std::ranges::min_element(noises) - noises.begin();
  return noises[best] * kLeastGain < noises[0] ? factors_for(kPowers[best]) : Floats();
}

void set_constant(Graph& graph, Node& layer, size_t index, const Tensor& tensor) {
  graph.redirect({&layer, index}, graph.constant(tensor, layer.input(index)->name));
}

/// `factor(weights, row, column)`.
void scale_weights(Graph& graph, Node& layer, FunctionRef<float(const Matrix&, int64_t, int64_t)> factor) {
  const Matrix weights = weights_of(layer);
  const Tensor scaled(DataType::Float32, {weights.rows, weights.columns});
  for (int64_t r = 0; r < weights.rows; ++r) {
    for (int64_t k = 0; k < weights.columns; ++k)
      scaled.data<float>()[r * weights.columns + k] = weights.row(r)[k] * factor(weights, r, k);
  }
  set_constant(graph, layer, kWeights, as_weights_of(layer, scaled));
}

void apply(Graph& graph, const Region& region, const Floats& factors) {
  const auto divided = [&](Reals numbers) {
    for (size_t c = 0; c < factors.size(); ++c) numbers[c] /= factors[c];
    return tensor_of_reals(DataType::Float32, {std::ssize(factors)}, numbers);
  };
  for (Node* maker : region.makers) {
    scale_weights(graph, *maker, [&](const Matrix&, int64_t row, int64_t) { return 1 / factors[row]; });
    if (const Value* bias = maker->input(kBias)) set_constant(graph, *maker, kBias, divided(reals(bias->data)));
  }
  Value* smoothed = nullptr;
  if (region.makers.empty()) {
    graph.name_next_nodes(region.readers[0]->name + "/smooth");
    smoothed = Term(graph, region.measured[0]) * Term(graph, graph.constant(divided(Reals(factors.size(), 1))));
  }
  for (Node* reader : region.readers) {
    scale_weights(graph, *reader, [&](const Matrix& weights, int64_t row, int64_t column) {
      return factors[weights.input_channel(row, column)];
    });
    if (smoothed) graph.redirect({reader, kInput}, smoothed);
  }
}

}  // namespace

void equalize(const Observer& observer, Graph& graph, const Samples& samples) {
  const std::vector<Region> regions = find_regions(graph);
  Values values;
  std::vector<size_t> places(graph.value_count(), SIZE_MAX);
  for (const Region& region : regions) {
    for (Value* value : region.measured) {
      if (places[value->id] != SIZE_MAX) continue;
      places[value->id] = values.size();
      values.push_back(value);
    }
  }
  const std::vector<Channels> all = measure_channels(observer, graph, values, samples, "measuring channels");
  for (const Region& region : regions) {
    std::vector<Channels> measured;
    for (const Value* value : region.measured) measured.push_back(all[places[value->id]]);
    if (const Floats factors = choose_factors(region, measured); !factors.empty()) apply(graph, region, factors);
    observer.report("equalising", &region - regions.data() + 1, regions.size());
  }
  graph.tidy();
}

}  // namespace ferrule::quantizer
