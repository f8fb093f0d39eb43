#include "placements.h"

#include <algorithm>

#include "backends/built_in.h"
#include "ferrule/ops/attention.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/quantization.h"
#include "ferrule/ops/recurrent.h"
#include "ferrule/ops/reshaping.h"
#include "ferrule/ops/sampling.h"
#include "ferrule/ops/selection.h"
#include "ferrule/ops/signal.h"
#include "ferrule/ops/suppression.h"
#include "ops/compose.h"
#include "ops/convolution.h"
#include "ops/coupling.h"
#include "ops/experts.h"
#include "ops/gguf.h"
#include "ops/linear_attention.h"
#include "ops/lookup.h"
#include "ops/packing.h"
#include "ops/pooling.h"
#include "ops/random.h"
#include "ops/reduction.h"
#include "ops/trees.h"
#include "ops/window_gradients.h"
#include "passes/passes.h"
#include "runtime/compile/program.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::docs {
namespace {

/// Adds an operand to a node whose data has the given type.
using MakeOperand = std::function<Value*(Graph&, const ElementType&)>;

MakeOperand data(Dims shape) {
  return [=](Graph& graph, const ElementType& type) { return graph.add_input("x", {type, shape}); };
}
MakeOperand data(DataType type, Dims shape) {
  return [=](Graph& graph, const ElementType&) { return graph.add_input("x", {type, shape}); };
}
MakeOperand weights(Shape shape) {
  return [=](Graph& graph, const ElementType& type) {
    const ElementType own = is_quantized(type) ? ElementType(DataType::Int8, 0.125F, 0) : type;
    return graph.constant(filled(own, shape, 2).clone());
  };
}
MakeOperand sizes(Ints values) {
  return [=](Graph& graph, const ElementType&) { return int_vector(graph, values); };
}
MakeOperand real(double value) {
  return [=](Graph& graph, const ElementType&) { return scalar(graph, DataType::Float32, value); };
}
MakeOperand number(double value) {
  return [=](Graph& graph, const ElementType& type) { return scalar(graph, type, value); };
}

struct Sample {
  Op op;
  std::vector<MakeOperand> operands;
  std::string_view variant = {};
};

template <class Enum>
std::vector<Enum> members() {
  // Past the last member, its name repeats.
  std::vector<Enum> all{Enum{}};
  while (name_of(static_cast<Enum>(all.size())) != name_of(all.back())) all.push_back(static_cast<Enum>(all.size()));
  return all;
}

std::vector<Sample> samples() {
  using enum DataType;
  const MakeOperand image = data({1, 8, 8, 16});
  const MakeOperand volume = data({1, 4, 8, 8, 16});
  const MakeOperand matrix = data({8, 16});
  const MakeOperand positions = data(Int64, {8, 1});
  const std::vector<MakeOperand> regions{image, data(Float32, {4, 4}), data(Int64, {4})};
  std::vector<Sample> all{
      {ArgReduce{1}, {matrix}},
      {Attention{}, {image, image, image}},
      {Cast{Float32}, {matrix}, "to float32"},
      {Cast{{Int8, 0.5F, 1}}, {matrix}, "to q. int8"},
      {Concat{1}, {matrix, matrix}},
      {Conv{}, {data({1, 8, 16}), weights({16, 3, 16})}, "1-D"},
      {Conv{}, {image, weights({16, 3, 3, 16})}, "2-D"},
      {Conv{}, {volume, weights({16, 3, 3, 3, 16})}, "3-D"},
      {Conv{.groups = 2}, {image, weights({16, 3, 3, 8})}, "grouped"},
      {Conv{.groups = 16}, {image, weights({16, 3, 3, 1})}, "depthwise"},
      {ConvTranspose{{.strides = {2, 2}}}, {image, weights({16, 3, 3, 16})}},
      {CountNgrams{Ngrams{}, 4}, {positions}},
      {CouplePairs{3}, {data({8, 3})}},
      {CumSum{1}, {matrix}},
      {DecodeGguf{"q4_0"}, {data(UInt8, {18})}},
      {Dequantize{}, {matrix, real(0.5)}},
      {Dft{.axis = 1}, {data({8, 16, 1}), sizes({16})}},
      {DynamicQuantize{}, {matrix}},
      {Expand{}, {matrix, sizes({2, 8, 16})}},
      {Flatten{1, 3}, {image}},
      {Gather{}, {matrix, positions}},
      {GatherElements{1}, {matrix, positions}},
      {GatherNd{}, {matrix, positions}},
      {GridSample{}, {image, data(Float32, {1, 4, 4, 2})}},
      {Gru{}, {data({4, 1, 48}), weights({16, 48})}},
      {Identity{}, {matrix}},
      {Lookup{Vocabulary{}}, {matrix}},
      {Lstm{}, {data({4, 1, 64}), weights({16, 64})}},
      {ExpertMatMul{2}, {data({4, 1, 16}), weights({16, 16}), data(DataType::Int64, {4, 2})}},
      {MatMul{}, {matrix, weights({16, 16})}, "by weights"},
      {MatMul{}, {matrix, data({16, 16})}, "by an input"},
      {NonMaxSuppression{}, {data({1, 1, 32, 4}), data({1, 2, 32}), sizes({4}), real(0), real(0.5)}},
      {NonZero{}, {matrix}},
      {Normalize{{1}, 1e-5F}, {matrix}},
      {PackCodes{}, {data(UInt8, {8, 16})}},
      {Pad{{1, 2}}, {image, sizes({1, 1, 1, 1})}},
      {Pool{PoolKind::Max, {2, 2}}, {image}, "Max"},
      {Pool{PoolKind::Average, {2, 2}}, {image}, "Average"},
      {Pool{PoolKind::Max, {2, 2, 2}}, {volume}, "3-D"},
      {PoolGradient{{PoolKind::Max, {1, 1}}}, {image, image, image}},
      {Quantize{Int8}, {matrix, real(0.5)}},
      {Random{}, {sizes({8, 16})}},
      {Range{}, {number(0), data({}), number(1)}},
      {Reshape{}, {matrix, sizes({16, 8})}},
      {Rnn{}, {data({4, 1, 16}), weights({16, 16})}},
      {RoiAlign{2, 2}, regions},
      {RoiPool{2, 2}, regions},
      {LinearAttention{}, {data({1, 2, 4, 4}), data({1, 2, 4, 4}), data({1, 2, 4, 4}), data({1, 2, 4, 4})}},
      {UpdateCache{}, {image, image, data(DataType::Int64, {1})}},
      {Rotary{}, {image, data({8, 8}), data({8, 8})}},
      {ScatterElements{1}, {matrix, positions, data({8, 1})}},
      {ScatterNd{}, {matrix, positions, matrix}},
      {Select{}, {data(Bool, {8, 16}), matrix, matrix}},
      {ShapeOf{}, {matrix}},
      {Slice{{1}}, {matrix, sizes({2}), sizes({6})}},
      {Softmax{1}, {matrix}},
      {Squeeze{{0}}, {image}},
      {Tile{}, {matrix, sizes({2, 2})}},
      {TopK{1}, {matrix, sizes({4})}},
      {Transpose{{1, 0}}, {matrix}},
      {TreeEnsemble{Forest{.targets = 2}}, {matrix}},
      {Unflatten{1, {4, 4}}, {matrix}},
      {Unique{}, {matrix}},
      {UnpackCodes{}, {data(UInt8, {8, 2}), sizes({16})}},
      {Unsqueeze{{0}}, {matrix}},
      {WeightGradient{{1, 1}}, {image, image}},
  };
  for (const auto kind : members<UnaryKind>()) all.push_back({Unary{kind, 1, 2}, {matrix}, name_of(kind)});
  for (const auto kind : members<BinaryKind>()) all.push_back({Binary{kind}, {matrix, matrix}, name_of(kind)});
  for (const auto kind : members<ReduceKind>()) all.push_back({Reduce{kind, {1}}, {matrix}, name_of(kind)});
  for (const auto way : members<Interpolation>()) {
    all.push_back({Resize{{1, 2}, way}, {image, sizes({16, 16})}, name_of(way)});
  }
  return all;
}

std::string place_of(const Sample& sample, const TypeColumn& column) {
  const ElementType type = column.quantized ? ElementType(column.data_type, 0.25F, 0) : column.data_type;
  auto graph = std::make_shared<Graph>();
  Values operands;
  for (const MakeOperand& make : sample.operands) operands.push_back(make(*graph, type));
  // A product of quantised numbers has to be told the scale of its result.
  const bool is_product = sample.op.as<Conv>() || sample.op.as<ConvTranspose>() || sample.op.as<MatMul>();
  try {
    const Node* node = graph->add_node(sample.op, operands, {&type, is_product && column.quantized ? 1U : 0U});
    for (Value* output : node->outputs) graph->add_output(output);
  } catch (const Error&) {
    return std::string(kNotDefined);
  }
  canonicalize(*graph);
  std::string place(kRuntime);
  for_each_task(compile(graph, find_backends(LoadOptions{}.backends)), [&](const Task& task) {
    if (task.backend) place = slower(place, std::string(task.backend->name()));
  });
  return place;
}

}  // namespace

std::string slower(const std::string& a, const std::string& b) {
  std::vector<std::string> order = LoadOptions{}.backends;
  order.emplace(order.begin(), kRuntime);
  return std::ranges::find(order, a) < std::ranges::find(order, b) ? b : a;
}

std::vector<Placement> find_placements() {
  std::vector<Placement> placements;
  for (const Sample& sample : samples()) {
    Placement& row = placements.emplace_back(Placement{std::string(sample.op.name()), std::string(sample.variant)});
    for (size_t k = 0; k < kTypeColumns.size(); ++k) row.places[k] = place_of(sample, kTypeColumns[k]);
  }
  // No back end is ever asked about these.
  for (const char* op : {"CastStrings", "ChangeCase", "Custom", "If", "JoinStrings", "Loop", "MakeSequence",
                         "MatchStrings", "PickStrings", "Reinterpret", "SplitStrings"})
    placements.emplace_back(Placement{op}).places.fill(std::string(kRuntime));
  std::ranges::stable_sort(placements, {}, &Placement::op);
  return placements;
}

}  // namespace ferrule::docs
