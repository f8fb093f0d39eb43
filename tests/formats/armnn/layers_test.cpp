// Every layer that Arm NN 20.08 serialises. test_newer_layers.py has the rest.

#include <gtest/gtest.h>

#include <armnn/LstmParams.hpp>
#include <armnn/QuantizedLstmParams.hpp>
#include <armnn/TypesUtils.hpp>
#include <cmath>
#include <deque>

#include "network.h"

namespace ferrule_test {
namespace {

using namespace armnn;
using enum armnn::DataType;
using enum armnn::DataLayout;

TensorInfo floats(const TensorShape& shape) { return {shape, Float32}; }
TensorInfo ints(const TensorShape& shape) { return {shape, Signed32}; }

template <class Descriptor, class Change>
Descriptor with(Change change) {
  Descriptor descriptor;
  change(descriptor);
  return descriptor;
}

/// Runs a test for each type of activations, in each layout.
class Layers : public testing::TestWithParam<std::tuple<DataType, DataLayout>> {
 protected:
  /// Quantised ones reach to about 4 * `width` on either side.
  TensorInfo tensor(const TensorShape& shape, float width = 1) const {
    if (!IsQuantizedType(type)) return {shape, type};
    return {shape, type, width / (type == QSymmS16 ? 1024.F : 32.F),
            type == QAsymmU8   ? 120
            : type == QAsymmS8 ? -5
                               : 0};
  }
  TensorShape laid_out(unsigned batch, unsigned height, unsigned width, unsigned channels) const {
    return layout == NHWC ? TensorShape{batch, height, width, channels} : TensorShape{batch, channels, height, width};
  }
  TensorInfo image(unsigned batch, unsigned height, unsigned width, unsigned channels, float range = 1) const {
    return tensor(laid_out(batch, height, width, channels), range);
  }
  ConstTensor weights(const TensorShape& shape) { return net.constant(tensor(shape, 0.25F)); }
  Optional<ConstTensor> bias(unsigned count) {
    if (!IsQuantizedType(type)) return net.constant({{count}, type});
    const float scale = tensor({1}).GetQuantizationScale() * tensor({1}, 0.25F).GetQuantizationScale();
    return net.constant({{count}, Signed32, scale});
  }
  template <class Descriptor>
  Descriptor window() const {
    return with<Descriptor>([&](auto& d) {
      d.m_PadLeft = 1, d.m_PadRight = 0, d.m_PadTop = 2, d.m_PadBottom = 1, d.m_StrideX = 1, d.m_StrideY = 2;
      d.m_DataLayout = layout;
    });
  }

  const DataType type = std::get<0>(GetParam());
  const DataLayout layout = std::get<1>(GetParam());
  Network net;
};

INSTANTIATE_TEST_SUITE_P(Armnn, Layers,
                         testing::Values(std::tuple(Float32, NHWC), std::tuple(Float32, NCHW),
                                         std::tuple(Float16, NHWC), std::tuple(QAsymmU8, NCHW),
                                         std::tuple(QAsymmS8, NHWC), std::tuple(QSymmS16, NHWC)));

TEST_P(Layers, Activations) {
  using enum ActivationFunction;
  const Slot x = net.input(tensor({4, 50}), {-3.5F, 3.5F});
  // This serialiser writes SoftReLu as Sigmoid.
  for (const auto function : {Sigmoid, TanH, Linear, ReLu, BoundedReLu, LeakyReLu, Abs, Square, Elu, HardSwish}) {
    net.add(net->AddActivationLayer({function, 0.75F, -0.5F}), {x}, tensor({4, 50}, 1.5F));
  }
  const Slot positive = net.input(tensor({40}), {0.1F, 3});
  net.add(net->AddActivationLayer({Sqrt}), {positive}, tensor({40}));
  for (const auto operation :
       {UnaryOperation::Abs, UnaryOperation::Exp, UnaryOperation::Sqrt, UnaryOperation::Rsqrt, UnaryOperation::Neg}) {
    net.add(net->AddElementwiseUnaryLayer({operation}), {positive}, tensor({40}, 2));
  }
  if (!IsQuantizedType(type)) net.add(net->AddFloorLayer(), {x}, tensor({4, 50}));
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Arithmetic) {
  const Slot a = net.input(tensor({2, 3, 4}));
  const Slot b = net.input(tensor({1, 3, 1}, 0.5F), {0.5F, 2});
  for (IConnectableLayer* layer :
       {net->AddAdditionLayer(), net->AddSubtractionLayer(), net->AddMultiplicationLayer(), net->AddDivisionLayer(),
        net->AddMaximumLayer(), net->AddMinimumLayer(), net->AddPreluLayer()}) {
    net.add(layer, {a, b}, tensor({2, 3, 4}, 1.25F));
  }
  const Slot constant = net.add(net->AddConstantLayer(net.constant(tensor({2, 1, 4}))), {}, tensor({2, 1, 4}));
  net.add(net->AddSubtractionLayer(), {constant, a}, tensor({2, 3, 4}));
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Comparisons) {
  using enum ComparisonOperation;
  const Slot a = net.input(tensor({60}));
  const Slot b = net.add(net->AddActivationLayer({ActivationFunction::BoundedReLu, 1, -1}), {a}, tensor({60}));
  for (const auto operation : {Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual}) {
    net.add(net->AddComparisonLayer({operation}), {a, b}, {{60}, Boolean});
  }
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Convolutions) {
  const Slot x = net.input(image(2, 7, 6, 3));
  auto plain = window<Convolution2dDescriptor>();
  net.add(net->AddConvolution2dLayer(plain, weights(laid_out(4, 3, 2, 3)), EmptyOptional()), {x}, image(2, 4, 6, 4, 2));
  plain.m_BiasEnabled = true, plain.m_DilationX = 2;
  net.add(net->AddConvolution2dLayer(plain, weights(laid_out(4, 3, 2, 3)), bias(4)), {x}, image(2, 4, 5, 4, 2));

  auto depthwise = window<DepthwiseConvolution2dDescriptor>();
  net.add(net->AddDepthwiseConvolution2dLayer(depthwise, weights({1, 3, 3, 2}), EmptyOptional()), {x},
          image(2, 4, 6, 3));
  depthwise.m_BiasEnabled = true, depthwise.m_DilationY = 2;
  net.add(net->AddDepthwiseConvolution2dLayer(depthwise, weights({2, 3, 3, 2}), bias(6)), {x}, image(2, 3, 6, 6));

  auto transposed = window<TransposeConvolution2dDescriptor>();
  transposed.m_BiasEnabled = true;
  net.add(net->AddTransposeConvolution2dLayer(transposed, weights(laid_out(4, 3, 2, 3)), bias(4)),
          {net.input(image(1, 7, 6, 3))}, image(1, 12, 6, 4, 2));
  net.expect_like_cpu_ref();
}

TEST_P(Layers, FullyConnected) {
  const Slot x = net.input(tensor({2, 3, 2, 2}));
  FullyConnectedDescriptor descriptor;
  net.add(net->AddFullyConnectedLayer(descriptor, weights({12, 5}), EmptyOptional()), {x}, tensor({2, 5}, 2));
  descriptor.m_BiasEnabled = descriptor.m_TransposeWeightMatrix = true;
  net.add(net->AddFullyConnectedLayer(descriptor, weights({5, 12}), bias(5)), {x}, tensor({2, 5}, 2));
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Pooling) {
  const Slot x = net.input(image(2, 7, 6, 3));
  auto pool = window<Pooling2dDescriptor>();
  pool.m_PoolHeight = 3, pool.m_PoolWidth = 2;
  for (const auto kind : {PoolingAlgorithm::Max, PoolingAlgorithm::Average, PoolingAlgorithm::L2}) {
    for (const auto padding : {PaddingMethod::Exclude, PaddingMethod::IgnoreValue}) {
      for (const auto rounding : {OutputShapeRounding::Floor, OutputShapeRounding::Ceiling}) {
        pool.m_PoolType = kind, pool.m_PaddingMethod = padding, pool.m_OutputShapeRounding = rounding;
        net.add(net->AddPooling2dLayer(pool), {x}, image(2, rounding == OutputShapeRounding::Floor ? 4 : 5, 6, 3));
      }
    }
  }
  Pooling2dDescriptor global;
  global.m_PoolType = PoolingAlgorithm::Average, global.m_PoolHeight = 7, global.m_PoolWidth = 6,
  global.m_DataLayout = layout;
  net.add(net->AddPooling2dLayer(global), {x}, image(2, 1, 1, 3));
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Resize) {
  const Slot x = net.input(image(2, 4, 6, 3));
  ResizeDescriptor resize;
  resize.m_TargetHeight = 7, resize.m_TargetWidth = 4, resize.m_DataLayout = layout;
  for (const auto method : {ResizeMethod::Bilinear, ResizeMethod::NearestNeighbor}) {
    for (const int form : {0, 1, 2}) {
      resize.m_Method = method, resize.m_AlignCorners = form == 1, resize.m_HalfPixelCenters = form == 2;
      net.add(net->AddResizeLayer(resize), {x}, image(2, 7, 4, 3));
    }
  }
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Blocks) {
  const Slot x = net.input(image(6, 4, 2, 8));
  net.add(net->AddSpaceToDepthLayer({2, layout}), {x}, image(6, 2, 1, 32));
  net.add(net->AddDepthToSpaceLayer({2, layout}), {x}, image(6, 8, 4, 2));
  SpaceToBatchNdDescriptor to_batch({3, 2}, {{2, 0}, {1, 3}});
  BatchToSpaceNdDescriptor to_space({3, 2}, {{2, 1}, {0, 1}});
  to_batch.m_DataLayout = to_space.m_DataLayout = layout;
  net.add(net->AddSpaceToBatchNdLayer(to_batch), {x}, image(36, 2, 3, 8));
  net.add(net->AddBatchToSpaceNdLayer(to_space), {x}, image(1, 9, 3, 8));
  net.expect_like_cpu_ref(0);
}

TEST_P(Layers, Normalizations) {
  const TensorInfo info = image(2, 3, 4, 5);
  const Slot x = net.input(info);
  const auto vector = [&](float lowest) { return net.constant(tensor({5}), {lowest, 1}); };
  const auto batch = with<BatchNormalizationDescriptor>([&](auto& d) { d.m_Eps = 0.1F, d.m_DataLayout = layout; });
  net.add(net->AddBatchNormalizationLayer(batch, vector(-1), vector(0.5F), vector(-1), vector(-1)), {x}, info);
  const auto l2 = with<L2NormalizationDescriptor>([&](auto& d) { d.m_Eps = 6, d.m_DataLayout = layout; });
  net.add(net->AddL2NormalizationLayer(l2), {x}, info);
  net.add(net->AddL2NormalizationLayer(l2), {net.input(tensor({3, 7}))}, tensor({3, 7}));

  NormalizationDescriptor local;
  local.m_NormSize = 3, local.m_Alpha = 0.3F, local.m_Beta = 0.7F, local.m_K = 1.5F, local.m_DataLayout = layout;
  net.add(net->AddNormalizationLayer(local), {x}, info);
  // CpuRef takes every layout for NCHW in this one.
  local.m_NormChannelType = NormalizationAlgorithmChannel::Within;
  if (layout == NCHW) net.add(net->AddNormalizationLayer(local), {x}, info);

  InstanceNormalizationDescriptor instance;
  instance.m_Gamma = 0.5F, instance.m_Beta = 0.25F, instance.m_Eps = 0.1F, instance.m_DataLayout = layout;
  if (!IsQuantizedType(type)) net.add(net->AddInstanceNormalizationLayer(instance), {x}, info);
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Reductions) {
  const Slot x = net.input(tensor({2, 3, 4}));
  net.add(net->AddMeanLayer({{0, 2}, true}), {x}, tensor({1, 3, 1}, 0.5F));
  net.add(net->AddMeanLayer({{1}, false}), {x}, tensor({2, 4}, 0.5F));
  net.add(net->AddMeanLayer({}), {x}, tensor({1}, 0.5F));
  const auto softmax = with<SoftmaxDescriptor>([](auto& d) { d.m_Beta = 1.5F; });
  net.add(net->AddSoftmaxLayer(softmax), {x}, tensor({2, 3, 4}, 0.25F));
  const auto logarithm = with<LogSoftmaxDescriptor>([](auto& d) { d.m_Beta = 0.5F, d.m_Axis = 1; });
  if (!IsQuantizedType(type)) net.add(net->AddLogSoftmaxLayer(logarithm), {x}, tensor({2, 3, 4}));
  for (const auto function : {ArgMinMaxFunction::Min, ArgMinMaxFunction::Max}) {
    const auto arg = with<ArgMinMaxDescriptor>([&](auto& d) { d.m_Function = function, d.m_Axis = -2; });
    if (type != Float16) net.add(net->AddArgMinMaxLayer(arg), {x}, ints({2, 4}));
  }
  net.expect_like_cpu_ref();
}

TEST_P(Layers, Movement) {
  const Slot x = net.input(tensor({2, 3, 4, 5}));
  net.add(net->AddReshapeLayer({{6, 20}}), {x}, tensor({6, 20}));
  net.add(net->AddPermuteLayer({{1, 3, 0, 2}}), {x}, tensor({4, 2, 5, 3}));
  net.add(net->AddTransposeLayer({{1, 3, 0, 2}}), {x}, tensor({3, 5, 2, 4}));
  net.add(net->AddSliceLayer({{1, 0, 1, 2}, {1, 3, 2, 2}}), {x}, tensor({1, 3, 2, 2}));
  StridedSliceDescriptor strided({1, 2, 3, -4}, {2, 0, 0, 1}, {1, -1, 2, 2});
  strided.m_ShrinkAxisMask = 1, strided.m_BeginMask = 4, strided.m_EndMask = 12;
  net.add(net->AddStridedSliceLayer(strided), {x}, tensor({2, 2, 2}));
  net.add(net->AddPadLayer({{{0, 1}, {2, 0}, {0, 0}, {1, 2}}, 3}), {x}, tensor({3, 5, 4, 8}));
  net.add(net->AddGatherLayer(GatherDescriptor(0)), {x, net.input(ints({2, 2}), {0, 2})}, tensor({2, 2, 3, 4, 5}));
  net.add(net->AddStackLayer({1, 2, {3, 4}}), {net.input(tensor({3, 4})), net.input(tensor({3, 4}))},
          tensor({3, 2, 4}));
  net.add(net->AddRankLayer(), {x}, ints(TensorShape(Dimensionality::Scalar)));
  net.expect_like_cpu_ref(0);
}

TEST_P(Layers, SplitAndJoin) {
  ViewsDescriptor views(2, 3);
  OriginsDescriptor origins(2, 3);
  for (const unsigned view : {0, 1}) {
    for (const unsigned axis : {0, 1, 2}) views.SetViewSize(view, axis, axis == 2 ? 1 + 3 * view : 2);
  }
  views.SetViewOriginCoord(1, 2, 1);
  const Slots parts = net.add_many(net->AddSplitterLayer(views), {net.input(tensor({2, 2, 5}))},
                                   {tensor({2, 2, 1}), tensor({2, 2, 4})});
  origins.SetViewOriginCoord(0, 2, 4);
  origins.SetConcatAxis(2);
  net.add(net->AddConcatLayer(origins), parts, tensor({2, 2, 5}, 1.5F));
  net.expect_like_cpu_ref();
}

TEST(Armnn, Integers) {
  Network net;
  const Slot a = net.input(ints({20}), {-50, 50});
  const Slot b = net.input(ints({20}), {2, 9});
  for (IConnectableLayer* layer : {net->AddAdditionLayer(), net->AddDivisionLayer(), net->AddMaximumLayer()}) {
    net.add(layer, {a, b}, ints({20}));
  }
  const Slot shape = net.add(net->AddConstantLayer(net.constant(ints({2}), {3, 3.5F})), {}, ints({2}));
  net.add(net->AddFillLayer({1.5F}), {shape}, floats({3, 3}));
  net.expect_like_cpu_ref();
}

TEST(Armnn, Quantization) {
  Network net;
  const Slot x = net.input(floats({50}));
  for (const TensorInfo& info : {TensorInfo({50}, QAsymmU8, 0.013F, 99), TensorInfo({50}, QAsymmS8, 0.02F, -7),
                                 TensorInfo({50}, QSymmS16, 0.001F)}) {
    net.add(net->AddQuantizeLayer(), {x}, info);
    net.add(net->AddDequantizeLayer(), {net.input(info)}, floats({50}));
  }
  net.expect_like_cpu_ref();
}

TEST(Armnn, ScalesForEachChannel) {
  Network net;
  const float scale = 0.03F;
  const Slot x = net.input({{1, 4, 4, 2}, QAsymmS8, scale, 3});
  const std::vector<float> scales{0.008F, 0.004F, 0.006F, 0.012F};
  std::vector<float> bias_scales = scales;
  for (float& bias_scale : bias_scales) bias_scale *= scale;
  const Optional<ConstTensor> bias = net.constant({{4}, Signed32, bias_scales, 0});
  const auto change = [](auto& d) { d.m_StrideX = d.m_StrideY = 1, d.m_BiasEnabled = true, d.m_DataLayout = NHWC; };
  const ConstTensor weights = net.constant({{4, 2, 2, 2}, QSymmS8, scales, 0});
  const TensorInfo output({1, 3, 3, 4}, QAsymmS8, 0.05F, -4);
  net.add(net->AddConvolution2dLayer(with<Convolution2dDescriptor>(change), weights, bias), {x}, output);
  const ConstTensor depthwise = net.constant({{2, 2, 2, 2}, QSymmS8, scales, 0});
  net.add(net->AddDepthwiseConvolution2dLayer(with<DepthwiseConvolution2dDescriptor>(change), depthwise, bias), {x},
          output);
  net.expect_like_cpu_ref();
}

TEST(Armnn, DetectionPostProcess) {
  Network net;
  const Slots inputs{net.input(floats({1, 12, 4}), {-9, 9}), net.input(floats({1, 12, 4}), {0, 1})};
  DetectionPostProcessDescriptor head;
  head.m_MaxDetections = 8, head.m_DetectionsPerClass = 2, head.m_NumClasses = 3;
  head.m_NmsScoreThreshold = 0.6F, head.m_NmsIouThreshold = 0.5F;
  head.m_ScaleX = 10, head.m_ScaleY = 8, head.m_ScaleW = 20, head.m_ScaleH = 15;
  for (const bool by_class : {false, true}) {
    head.m_UseRegularNms = by_class;
    net.add_many(net->AddDetectionPostProcessLayer(head, net.constant(floats({12, 4}), {0.3F, 0.6F})), inputs,
                 {floats({1, 8, 4}), floats({1, 8}), floats({1, 8}), floats({1})});
  }
  net.expect_like_cpu_ref();
}

/// The parameters of a cell with 4 units, 3 inputs, and 4 or 2 outputs. Bit `k` of `features` is the descriptor's `k`th
/// flag.
template <class Descriptor>
struct Cell {
  Cell(Network& net, unsigned features, bool is_integer) : outputs(features & 4 ? 2 : 4) {
    descriptor.m_CifgEnabled = features & 1, descriptor.m_PeepholeEnabled = features & 2;
    descriptor.m_ProjectionEnabled = features & 4, descriptor.m_LayerNormEnabled = features & 8;
    const auto make = [&](bool exists, const TensorShape& shape, DataType type, float scale, float bound = 1) {
      const TensorInfo info = is_integer ? TensorInfo(shape, type, scale) : floats(shape);
      return exists ? &tensors.emplace_back(net.constant(info, {-bound, bound})) : nullptr;
    };
    const auto matrix = [&](bool exists, unsigned columns) { return make(exists, {4, columns}, QSymmS8, 1.F / 128); };
    const auto vector = [&](bool exists) { return make(exists, {4}, QSymmS16, 1.F / 16384); };
    // CpuRef drops the biases of an integer cell that does not normalise.
    const auto bias = [&](bool exists) {
      return make(exists, {4}, Signed32, 1.F / 16384 / 1024, is_integer && !(features & 8) ? 0 : 1);
    };
    const bool full = !descriptor.m_CifgEnabled;
    auto& p = parameters;
    p.m_InputToInputWeights = matrix(full, 3), p.m_RecurrentToInputWeights = matrix(full, outputs);
    for (auto* field : {&p.m_InputToForgetWeights, &p.m_InputToCellWeights, &p.m_InputToOutputWeights})
      *field = matrix(true, 3);
    for (auto* field : {&p.m_RecurrentToForgetWeights, &p.m_RecurrentToCellWeights, &p.m_RecurrentToOutputWeights})
      *field = matrix(true, outputs);
    p.m_InputGateBias = bias(full);
    for (auto* field : {&p.m_ForgetGateBias, &p.m_CellBias, &p.m_OutputGateBias}) *field = bias(true);
    p.m_CellToInputWeights = vector(full && features & 2), p.m_InputLayerNormWeights = vector(full && features & 8);
    for (auto* field : {&p.m_CellToForgetWeights, &p.m_CellToOutputWeights}) *field = vector(features & 2);
    for (auto* field : {&p.m_ForgetLayerNormWeights, &p.m_CellLayerNormWeights, &p.m_OutputLayerNormWeights})
      *field = vector(features & 8);
    p.m_ProjectionWeights = make(features & 4, {2, 4}, QSymmS8, 1.F / 128);
    p.m_ProjectionBias = make(features & 4, {2}, Signed32, 1.F / 128 / 128, 0.3F);
  }

  unsigned outputs;
  Descriptor descriptor;
  LstmInputParams parameters;
  std::deque<ConstTensor> tensors;
};

TEST(Armnn, Lstm) {
  for (unsigned features = 0; features < 16; ++features) {
    // This serialiser crashes on an input gate that has no peephole.
    if (features % 4 == 0) continue;
    SCOPED_TRACE(features);
    Network net;
    Cell<LstmDescriptor> cell(net, features, false);
    cell.descriptor.m_ActivationFunc = std::array{4, 1, 6, 3, 4}[features % 5];
    cell.descriptor.m_ClippingThresCell = features % 3 ? 0.8F : 0, cell.descriptor.m_ClippingThresProj = 0.3F;
    const TensorInfo hidden = floats({2, cell.outputs});
    const Slots inputs{net.input(floats({2, 3})), net.input(hidden), net.input(floats({2, 4}))};
    const TensorInfo scratch = floats({2, features & 1 ? 12U : 16U});
    net.ignore(net.add_many(net->AddLstmLayer(cell.descriptor, cell.parameters), inputs,
                            {scratch, hidden, floats({2, 4}), hidden})[0]);
    net.expect_like_cpu_ref();
  }
}

TEST(Armnn, QLstm) {
  for (unsigned features = 0; features < 16; ++features) {
    SCOPED_TRACE(features);
    Network net;
    Cell<QLstmDescriptor> cell(net, features, true);
    QLstmDescriptor& d = cell.descriptor;
    d.m_InputIntermediateScale = d.m_ForgetIntermediateScale = d.m_CellIntermediateScale = d.m_OutputIntermediateScale =
        1.F / 4096;
    d.m_HiddenStateScale = 1.F / 128, d.m_CellClip = 1.5F, d.m_ProjectionClip = 0.5F;
    const TensorInfo hidden({2, cell.outputs}, QAsymmS8, 1.F / 128);
    const TensorInfo state({2, 4}, QSymmS16, 1.F / 512);
    const Slots inputs{net.input({{2, 3}, QAsymmS8, 1.F / 128}), net.input(hidden), net.input(state)};
    net.add_many(net->AddQLstmLayer(d, cell.parameters), inputs, {hidden, state, hidden});
    // CpuRef rounds each gate, and each term of a projection.
    net.expect_like_cpu_ref(2);
  }
}

// CpuRef runs none of the layers from here on.

TEST(Armnn, QuantizedLstm) {
  Network net;
  const TensorInfo hidden({1, 1}, QAsymmU8, 1.F / 128, 128);
  const TensorInfo state({1, 1}, QSymmS16, 1.F / 2048);
  const Slots inputs{net.input(hidden, {0.2F, 1}), net.input(state), net.input(hidden, {-1, -0.2F})};
  const float x = floats_of(net.inputs[0])[0];
  const float h = floats_of(net.inputs[2])[0];
  std::deque<ConstTensor> tensors;
  const auto gate = [&](const ConstTensor*& input, const ConstTensor*& recurrent, const ConstTensor*& bias) {
    input = &tensors.emplace_back(net.constant({{1, 1}, QAsymmU8, 0.01F, 100}));
    recurrent = &tensors.emplace_back(net.constant({{1, 1}, QAsymmU8, 0.01F, 100}));
    bias = &tensors.emplace_back(net.constant({{1}, Signed32, 0.01F / 128}));
    return floats_of(*input)[0] * x + floats_of(*recurrent)[0] * h + floats_of(*bias)[0];
  };
  const auto sigmoid = [](float sum) { return 1 / (1 + std::exp(-sum)); };
  QuantizedLstmInputParams p;
  const float input = sigmoid(gate(p.m_InputToInputWeights, p.m_RecurrentToInputWeights, p.m_InputGateBias));
  const float forget = sigmoid(gate(p.m_InputToForgetWeights, p.m_RecurrentToForgetWeights, p.m_ForgetGateBias));
  const float candidate = std::tanh(gate(p.m_InputToCellWeights, p.m_RecurrentToCellWeights, p.m_CellBias));
  const float output = sigmoid(gate(p.m_InputToOutputWeights, p.m_RecurrentToOutputWeights, p.m_OutputGateBias));
  net.add_many(net->AddQuantizedLstmLayer(p), inputs, {state, hidden});

  const Tensors results = net.run_ferrule();
  const float cell = forget * floats_of(net.inputs[1])[0] + input * candidate;
  EXPECT_NEAR(floats_of(results[0])[0], cell, 1.0 / 2048);
  EXPECT_NEAR(floats_of(results[1])[0], output * std::tanh(cell), 1.0 / 128);
}

TEST(Armnn, SwitchAndMerge) {
  for (const float condition : {0.F, 1.F}) {
    Network net;
    const Slots inputs{net.input(floats({3})), net.input(floats({1}), {condition, condition})};
    const Slots branches = net.add_many(net->AddSwitchLayer(), inputs, {floats({3}), floats({3})});
    const Slot negated = net.add(net->AddElementwiseUnaryLayer({UnaryOperation::Neg}), {branches[1]}, floats({3}));
    net.add(net->AddMergeLayer(), {negated, branches[0]}, floats({3}));
    EXPECT_EQ(floats_of(net.run_ferrule()[0])[2], floats_of(net.inputs[0])[2] * (1 - 2 * condition));
  }
}

std::string refusal_of(std::span<const uint8_t> file) {
  try {
    ferrule::Model::from_bytes(std::as_bytes(file));
  } catch (const ferrule::Error& error) {
    return error.what();
  }
  return "";
}

TEST(Armnn, StandInRunsTheCallersOperator) {
  Network net;
  net.add(net->AddStandInLayer({1, 1}, "mine"), {net.input(floats({3}))}, floats({3}));
  EXPECT_NE(refusal_of(net.file()).find("StandIn: it stands for an unknown operator"), std::string::npos);
  const ferrule::CustomOp identity{"mine", [](auto inputs, auto&) { return std::vector{inputs[0]}; },
                                   [](auto inputs, auto outputs, auto&) { copy(inputs[0], outputs[0]); }};
  EXPECT_EQ(floats_of(net.run_ferrule({.custom_ops = {identity}})[0]), floats_of(net.inputs[0]));
}

TEST(Armnn, OneErrorListsEveryLayerThatCannotRun) {
  Network net;
  const auto contrast =
      with<NormalizationDescriptor>([](auto& d) { d.m_NormMethodType = NormalizationAlgorithmMethod::LocalContrast; });
  const Slot y =
      net.add(net->AddNormalizationLayer(contrast, "first"), {net.input(floats({1, 2, 3, 4}))}, floats({1, 2, 3, 4}));
  net.add(net->AddFloorLayer("second"), {y}, floats({1, 2, 4, 3}));
  EXPECT_EQ(refusal_of(net.file()),
            "2 nodes cannot run:\n"
            "  Normalization: local contrast is not supported, here or in Arm NN, at ['first']\n"
            "  Floor: output 0 is declared with shape [1, 2, 4, 3], but has shape [1, 2, 3, 4], at ['second']");
}

TEST(Armnn, DamagedFilesAreRefusedOrLoad) {
  Network net;
  const auto descriptor = with<Convolution2dDescriptor>([](auto& d) { d.m_StrideX = d.m_StrideY = 1; });
  const Slot y = net.add(net->AddConvolution2dLayer(descriptor, net.constant(floats({2, 1, 2, 2})), EmptyOptional()),
                         {net.input(floats({1, 1, 3, 3}))}, floats({1, 2, 2, 2}));
  net.add(net->AddAdditionLayer(), {y, y}, floats({1, 2, 2, 2}));
  const std::vector<uint8_t> file = net.file();
  size_t refusals = 0;
  for (size_t at = 0; at < file.size(); ++at) {
    if (at < file.size() / 2) {
      EXPECT_NE(refusal_of(std::span(file).first(at)), "") << "cut at " << at;
    }
    std::vector<uint8_t> damaged = file;
    damaged[at] ^= 1 << at % 8;
    refusals += refusal_of(damaged).empty() ? 0 : 1;
  }
  EXPECT_GT(refusals, file.size() / 4);
}

}  // namespace
}  // namespace ferrule_test
