#pragma once

#include "base/fail.h"
#include "formats/tflite/operators.h"
#include "formats/tflite/scope.h"
#include "ops/compose.h"
#include "ops/compositions.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::tflite {

/// The options tables that lowerings read, by their numbers in the schema's unions.
// clang-format off
enum class Options {
  Conv2D = 1, DepthwiseConv2D = 2, Pool2D = 5, Svdf = 6, Rnn = 7, FullyConnected = 8, Softmax = 9, Concatenation = 10,
  Add = 11, L2Norm = 12, LocalResponseNormalization = 13, Lstm = 14, ResizeBilinear = 15, Reshape = 17,
  SpaceToDepth = 19, Mul = 21, Gather = 23, Reducer = 27, Sub = 28, Div = 29, Squeeze = 30, SequenceRnn = 31,
  StridedSlice = 32, TransposeConv = 49,
  FakeQuant = 58, Pack = 59, OneHot = 61, Unpack = 64, BidirectionalSequenceLstm = 69, BidirectionalSequenceRnn = 70,
  UnidirectionalSequenceLstm = 71, ResizeNearestNeighbor = 74, LeakyRelu = 75, MirrorPad = 77, ReverseSequence = 87,
  If = 92, While = 93, DepthToSpace = 94, BatchMatMul = 101, Cumsum = 102, CallOnce = 103, Conv3D = 106,
  Hashtable = 107, VarHandle = 111, Random = 114, Bucketize = 115, Gelu = 116,
  StablehloScatter = kSecondOptions + 7, StablehloPad = kSecondOptions + 10,
  StablehloReduceWindow = kSecondOptions + 13, StablehloGather = kSecondOptions + 16,
  StablehloComposite = kSecondOptions + 21, StablehloCase = kSecondOptions + 23,
};
// clang-format on

FERRULE_ENUM(Activation, None, Relu, ReluN1To1, Relu6, Tanh, SignBit)

/// One operator of the file, as its lowering sees it. A lowering names the fields of its options with an enum, in the
/// schema's order.
class Lowering {
 public:
  Lowering(Scope& scope, const OperatorRecord& record) : graph(scope.graph), scope(scope), record(record) {}

  /// If the operator has another table or none, every field is absent.
  FlatTable options(Options type) const;

  size_t input_count() const { return record.inputs.size(); }
  bool has(size_t index) const { return index < input_count() && record.inputs[index] >= 0; }
  /// Fails if the input is absent or complex. A variable gives its current value.
  Value* input(size_t index) const;
  Value* optional_input(size_t index) const { return has(index) ? input(index) : nullptr; }
  /// The same for an input that may be complex, which then has a last axis of 2.
  Value* any_input(size_t index) const;
  /// `input`, to compose with.
  Term term(size_t index) const { return {graph, input(index)}; }
  /// Dequantised to float32 if it is quantised.
  Term real_input(size_t index) const;
  /// The stored numbers, without their quantisation, which may be invalid.
  Term stored_input(size_t index) const;
  /// Integers of any rank, as an int64 vector.
  Term sizes_input(size_t index) const;
  /// A pair of widths for each of `axes` axes, in the order that Pad takes: those before, then those after.
  Term widths_input(size_t index, int64_t axes) const;
  /// Throws NeedsInputs, which names `what`, unless the input is a constant.
  Ints constant_integers(size_t index, std::string_view what) const;
  int64_t constant_integer(size_t index, std::string_view what) const;

  const TensorRecord& input_record(size_t index) const { return scope.usable(input_tensor(index)); }
  /// Without the last axis of a complex input.
  size_t rank(size_t index) const;
  /// The operator that wrote an input, if one did.
  std::optional<Lowering> writer(size_t index) const;
  /// The type of a tensor that lives inside the operator, such as the gate of a quantised LSTM.
  ElementType intermediate_type(size_t index) const;

  size_t output_count() const { return record.outputs.size(); }
  const TensorRecord& output_record(size_t index = 0) const { return scope.usable(output_tensor(index)); }
  const ElementType& output_type(size_t index = 0) const { return scope.type_of(output_tensor(index)); }
  /// Converts `value` to the output's type, if it has another.
  void set_output(Value* value, size_t index = 0);
  /// For operators that only move elements, and so keep their bits whatever quantisation the output declares.
  void set_output_bits(Value* value, size_t index = 0);
  /// Adds a node that computes in the type of the first output.
  Value* compute(Op op, Values inputs) { return graph.add(std::move(op), std::move(inputs), output_type()); }
  /// Gives the variable at an input the value that it has from now on, converted to its type.
  void update_variable(size_t index, Value* value);

  int64_t input_tensor(size_t index) const;
  int64_t output_tensor(size_t index) const;

  Graph& graph;
  Scope& scope;
  const OperatorRecord& record;
};

/// Fails if the number is that of no fused activation.
Activation activation_of(int64_t number);
/// Reads a fused activation from a field of the options.
Activation activation_at(const FlatTable& options, int field);
/// Applies it, in the type of `x`.
Value* activate(Graph& graph, Value* x, Activation activation);

}  // namespace ferrule::tflite
