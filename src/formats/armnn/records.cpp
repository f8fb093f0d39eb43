#include "formats/armnn/records.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/fail.h"
#include "ferrule/model.h"
#include "formats/port_names.h"
#include "tensor/types.h"

// Each reader lists its table's fields in the schema's order, which gives their numbers.
namespace ferrule::armnn {
namespace {

// The members of the schema's union of layers, from 1 on.
// clang-format off
constexpr auto kLayerTypes = std::to_array<std::string_view>({
    /*  1 */ "Activation", "Addition", "BatchToSpaceNd", "BatchNormalization", "Constant", "Convolution2d",
             "DepthwiseConvolution2d", "FullyConnected", "Input", "Multiplication",
    /* 11 */ "Output", "Permute", "Pooling2d", "Reshape", "Softmax", "SpaceToBatchNd", "Division", "Minimum", "Equal",
             "Maximum",
    /* 21 */ "Normalization", "Pad", "Rsqrt", "Floor", "Greater", "ResizeBilinear", "Subtraction", "StridedSlice",
             "Gather", "Mean",
    /* 31 */ "Merger", "L2Normalization", "Splitter", "DetectionPostProcess", "Lstm", "QuantizedLstm", "Quantize",
             "Dequantize", "Merge", "Switch",
    /* 41 */ "Concat", "SpaceToDepth", "Prelu", "TransposeConvolution2d", "Resize", "Stack", "Abs", "ArgMinMax",
             "Slice", "DepthToSpace",
    /* 51 */ "InstanceNormalization", "LogSoftmax", "Comparison", "StandIn", "ElementwiseUnary", "Transpose", "QLstm",
             "Fill", "Rank", "LogicalBinary",
    /* 61 */ "Reduce", "Cast", "Shape", "UnidirectionalSequenceLstm", "ChannelShuffle", "Convolution3d", "Pooling3d",
             "GatherNd", "BatchMatMul", "ElementwiseBinary",
    /* 71 */ "ReverseV2", "Tile", "ScatterNd",
});
// clang-format on

constexpr DataType kDataTypes[] = {DataType::Float16, DataType::Float32, DataType::UInt8, DataType::Int32,
                                   DataType::Bool,    DataType::Int16,   DataType::UInt8, DataType::Int16,
                                   DataType::Int8,    DataType::Int8,    DataType::Int64};

enum TensorField { kSizes, kType, kScale, kZeroPoint, kScales, kAxis, kDimensionality, kSizesKnown };

ElementType read_type(const FlatTable& table) {
  const size_t code = table.get<uint8_t>(kType);
  require(code < std::size(kDataTypes), "the data type ", code, " is unknown");
  const DataType stored = kDataTypes[code];
  if (is_float(stored) || stored == DataType::Bool || bit_width(stored) > 16) return stored;
  if (const std::vector<float> scales = table.list<float>(kScales); scales.size() > 1) {
    return {stored, {scales, std::vector<int32_t>(scales.size()), table.get<int32_t>(kAxis)}};
  }
  // A tensor that was never given a scale has 0.
  const float scale = table.get<float>(kScale, 1);
  return scale == 0 ? ElementType(stored) : ElementType(stored, scale, table.get<int32_t>(kZeroPoint));
}

TensorRecord read_tensor(const FlatTable& table) {
  enum { kUnknownRank, kRanked, kScalar };
  TensorRecord tensor{read_type(table)};
  if (is_uniform(tensor.type)) check_quantization(tensor.type, {});
  const int64_t dimensionality = table.integer(kDimensionality, kRanked);
  if (dimensionality == kScalar) tensor.shape.emplace();
  // Before it had a way to say so, Arm NN wrote no sizes for a shape that it did not know.
  const Shape sizes(table.list<uint32_t, int64_t>(kSizes));
  if (dimensionality != kRanked || sizes.empty()) return tensor;
  tensor.shape = sizes;
  const std::vector<uint8_t> known = table.list<uint8_t>(kSizesKnown);
  for (size_t axis = 0; axis < std::min(known.size(), sizes.size()); ++axis) {
    if (!known[axis]) (*tensor.shape)[axis] = Axis::kFree;
  }
  return tensor;
}

/// Finds layers by the numbers that the file gives them.
class LayerNumbers {
 public:
  explicit LayerNumbers(std::string_view what) : what_(what) {}

  void add(int64_t number, size_t layer) {
    require(layers_.emplace(number, layer).second, "two layers have the ", what_, " ", number);
  }
  size_t find(int64_t number) const {
    require(layers_.contains(number), "no layer has the ", what_, " ", number);
    return layers_.at(number);
  }

 private:
  std::string_view what_;
  std::map<int64_t, size_t> layers_;
};

enum BaseField { kIndex, kName, kLayerType, kInputSlots, kOutputSlots };

/// That of an Input or an Output lies one table deeper, beside its binding.
FlatTable base_of(const LayerRecord& layer) {
  return layer.type == "Input" || layer.type == "Output" ? layer.table.table(0).table(0) : layer.table.table(0);
}

LayerRecord read_layer(const FlatTable& any) {
  enum { kMember, kLayer };
  enum { kSlotIndex, kTensor };
  const size_t member = any.get<uint8_t>(kMember);
  LayerRecord layer{member - 1 < kLayerTypes.size() ? text(kLayerTypes[member - 1]) : text("layer type ", member)};
  layer.table = any.table(kLayer);
  const FlatTable base = base_of(layer);
  layer.name = base.string(kName);
  try {
    for (const FlatTable& slot : base.tables(kOutputSlots)) layer.outputs.push_back(read_tensor(slot.table(kTensor)));
  } catch (const Error& error) {
    fail("output ", layer.outputs.size(), " of layer '", layer.name, "': ", error.what());
  }
  // Arm NN's optimiser overrules what such an output declares.
  if (layer.type == "Softmax" && !layer.outputs.empty() && layer.outputs[0].type.data_type() == DataType::UInt8) {
    layer.outputs[0].type = {DataType::UInt8, 1.0F / 256, 0};
  }
  return layer;
}

std::vector<Connection> read_inputs(const LayerRecord& layer, std::span<const LayerRecord> layers,
                                    const LayerNumbers& indices) {
  enum { kSlotIndex, kConnection, kIsOverridden, kOverride };
  std::vector<Connection> inputs;
  for (const FlatTable& slot : base_of(layer).tables(kInputSlots)) {
    require(slot.has(kConnection), "input ", inputs.size(), " of layer '", layer.name, "' is not connected");
    const auto [index, output] = slot.get<std::array<uint32_t, 2>>(kConnection);
    const size_t source = indices.find(index);
    require(output < layers[source].outputs.size(), "layer '", layer.name, "' reads output ", output, " of layer '",
            layers[source].name, "', which has ", layers[source].outputs.size());
    inputs.push_back({source, output});
    if (slot.flag(kIsOverridden)) inputs.back().seen_as = read_tensor(slot.table(kOverride));
  }
  return inputs;
}

/// The earliest files list their ports by the layers' indices, and later ones by their bindings.
std::vector<PortRecord> read_ports(std::span<const LayerRecord> layers, std::string_view type,
                                   const std::vector<int64_t>& numbers, bool by_binding) {
  enum { kBase, kBinding };
  LayerNumbers ports(by_binding ? "binding" : "index");
  for (size_t k = 0; k < layers.size(); ++k) {
    const LayerRecord& layer = layers[k];
    if (layer.type != type) continue;
    require(layer.inputs.size() == (type == "Input" ? 0 : 1) && layer.inputs.size() + layer.outputs.size() == 1, "the ",
            type, " layer '", layer.name, "' has the wrong number of slots");
    ports.add(by_binding ? layer.table.table(0).integer(kBinding) : base_of(layer).integer(kIndex), k);
  }
  std::vector<PortRecord> found;
  for (const int64_t number : numbers) found.push_back({layers[ports.find(number)].name, ports.find(number)});
  return with_distinct_names(std::move(found), type == "Input" ? "input" : "output");
}

/// Depth first from the outputs, with a stack of its own, since a chain of layers may be very long.
std::vector<size_t> running_order(const NetworkRecord& network) {
  enum Mark : uint8_t { kUnseen, kOpen, kDone };
  std::vector<Mark> marks(network.layers.size(), kUnseen);
  std::vector<size_t> order;
  std::vector<size_t> stack;
  for (const PortRecord& port : network.outputs) stack.insert(stack.begin(), port.layer);
  while (!stack.empty()) {
    const size_t index = stack.back();
    if (marks[index] != kUnseen) {
      if (marks[index] == kOpen) order.push_back(index);
      marks[index] = kDone;
      stack.pop_back();
      continue;
    }
    marks[index] = kOpen;
    for (const Connection& input : network.layers[index].inputs) {
      require(marks[input.layer] != kOpen, "layer '", network.layers[index].name, "' depends on its own output");
      stack.push_back(input.layer);
    }
  }
  return order;
}

}  // namespace

NetworkRecord read_network(SharedBytes file) {
  enum { kLayers, kInputNumbers, kOutputNumbers, kVersions };
  enum { kBindingScheme, kWeightsScheme };
  const FlatTable root = FlatTable::root_of(file.bytes);
  const FlatTable versions = root.table(kVersions);
  NetworkRecord network{.file = std::move(file), .has_old_depthwise_weights = versions.integer(kWeightsScheme) == 0};

  LayerNumbers indices("index");
  for (const FlatTable& any : root.tables(kLayers)) {
    network.layers.push_back(read_layer(any));
    indices.add(base_of(network.layers.back()).get<uint32_t>(kIndex), network.layers.size() - 1);
  }
  for (LayerRecord& layer : network.layers) layer.inputs = read_inputs(layer, network.layers, indices);

  const bool by_binding = versions.integer(kBindingScheme) != 0;
  network.inputs = read_ports(network.layers, "Input", root.integers(kInputNumbers), by_binding);
  network.outputs = read_ports(network.layers, "Output", root.integers(kOutputNumbers), by_binding);
  require(!network.outputs.empty(), "this is not an ONNX, TFLite or Arm NN model: it has no outputs");
  for (size_t k = 0; k < network.layers.size(); ++k) {
    if (network.layers[k].name.empty()) network.layers[k].name = text(network.layers[k].type, "_", k);
  }
  network.running_order = running_order(network);
  root.lift_allowance();
  return network;
}

Tensor read_constant(const FlatTable& table, const SharedBytes& file) {
  enum { kInfo, kWidth, kData };
  const auto [type, shape] = read_tensor(table.table(kInfo));
  // The members of the union are vectors of 1, 2, 4 and 8 bytes. Arm NN 20.08 names none for its signed bytes.
  const int width = std::max<int>(table.get<uint8_t>(kWidth), 1);
  require(shape && width <= 4, "it has no shape, or elements of an unknown width");
  return stored_tensor(type, *shape, table.table(kData).bytes(0, size_t{1} << (width - 1)), file.owner);
}

}  // namespace ferrule::armnn
