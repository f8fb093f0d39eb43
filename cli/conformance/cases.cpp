#include "conformance/cases.h"

#include "ferrule/ops.h"

namespace ferrule::cli {
namespace {

constexpr DataType kFloat = DataType::Float32;

int64_t any_axis(Trial& trial, const Term& x) { return trial.between(0, std::ssize(x.shape()) - 1); }

/// At least one, in order.
Ints some_axes(Trial& trial, const Term& x) {
  const int64_t certain = any_axis(trial, x);
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(x.shape()); ++axis) {
    if (axis == certain || trial.chance(3)) axes.push_back(axis);
  }
  return axes;
}

Shape broadcast_source(Trial& trial, Shape shape) {
  for (int64_t& size : shape) size = trial.chance(3) ? 1 : size;
  while (!shape.empty() && trial.chance(3)) shape.erase(0);
  return shape;
}

/// Sometimes with a long axis, which a kernel may split.
Term rows(Trial& trial, const ElementType& type) {
  Shape shape = trial.shape(1, 4);
  if (trial.chance(3)) shape[trial.between(0, std::ssize(shape) - 1)] = trial.between(30, 200);
  return trial.strided_input(type, shape);
}

void unary(Trial& trial) {
  const Term x = trial.strided_input(kFloat, trial.shape(1, 3));
  for (auto kind = UnaryKind::Abs; kind <= UnaryKind::ThresholdedRelu; kind = UnaryKind(static_cast<int>(kind) + 1)) {
    trial.keep(trial.add(Unary{kind, 0.25F, 0.5F}, {x}));
  }
}

void binary(Trial& trial) {
  const Term a = trial.strided_input(kFloat, trial.shape(1, 4));
  const Term b = trial.input_or_constant(kFloat, broadcast_source(trial, a.shape()));
  const Term first = trial.add(Unary{UnaryKind::Neg}, {a});
  for (auto kind = BinaryKind::Add; kind <= BinaryKind::LessEqual; kind = BinaryKind(static_cast<int>(kind) + 1)) {
    if (kind < BinaryKind::And || kind > BinaryKind::ShiftRight) trial.keep(trial.add(Binary{kind}, {first, b}));
  }
}

void integers(Trial& trial) {
  using enum BinaryKind;
  const DataType type =
      trial.one_of({DataType::Int8, DataType::UInt8, DataType::Int16, DataType::Int32, DataType::Int64});
  const Term a = trial.input(type, trial.shape(1, 3));
  const Term b = trial.input_or_constant(type, broadcast_source(trial, a.shape()));
  Term x = a;
  for (int links = 0; links < 4; ++links)
    x = trial.add(Binary{trial.one_of({Add, Sub, Mul, Min, Max, And, Or, Xor})}, {x, b});
  const Term truth = trial.add(Binary{trial.one_of({Equal, NotEqual, Less, LessEqual})}, {x, a});
  trial.keep(trial.add(Select{}, {trial.add(Unary{UnaryKind::Not}, {truth}), x, b}));
}

void casts(Trial& trial) {
  const auto any_type = [&] {
    return trial.one_of<ElementType>({kFloat,
                                      kFloat,
                                      DataType::Float16,
                                      DataType::Bool,
                                      DataType::Int8,
                                      DataType::UInt16,
                                      DataType::Int32,
                                      DataType::Int64,
                                      trial.quantized(),
                                      {DataType::Int16, 0.01F, 0}});
  };
  const Term x = trial.add(Cast{any_type()}, {trial.input(any_type(), trial.shape(1, 3))});
  trial.keep(x);
  if (!x.type().quantization()) trial.keep(trial.add(Cast{any_type()}, {x}));
}

void softmax(Trial& trial) {
  const Term x = rows(trial, trial.real_type());
  trial.keep(trial.add(Softmax{any_axis(trial, x), trial.chance(3), trial.one_of({1.0F, 20.0F})}, {x}));
}

void normalize(Trial& trial) {
  const Term x = rows(trial, trial.real_type());
  const auto affine = [&] {
    return trial.chance(3) ? Term() : trial.constant(kFloat, broadcast_source(trial, x.shape()));
  };
  trial.keep(trial.add(Normalize{some_axes(trial, x), 1e-3F, !trial.chance(3)}, {x, affine(), affine()}));
}

void reduce(Trial& trial) {
  const Term x = rows(trial, trial.real_type());
  const auto kind = ReduceKind(trial.between(0, static_cast<int>(ReduceKind::LogSumExp)));
  trial.keep(trial.add(Reduce{kind, some_axes(trial, x)}, {x}));
}

void scans(Trial& trial) {
  const Term x = rows(trial, kFloat);
  trial.keep(trial.add(ArgReduce{any_axis(trial, x), trial.chance(), trial.chance()}, {x}));
  trial.keep(trial.add(CumSum{any_axis(trial, x), trial.chance(), trial.chance()}, {x}));
}

void rotary(Trial& trial) {
  const Shape angles{trial.between(1, 5), trial.between(1, 6)};
  const Term x = trial.strided_input(kFloat, {trial.between(1, 3), angles[0], 2 * angles[1] + trial.between(0, 2)});
  trial.keep(trial.add(Rotary{trial.chance()}, {x, trial.input(kFloat, angles), trial.constant(kFloat, angles)}));
}

void resize(Trial& trial) {
  const Term x = trial.strided_input(trial.real_type(), trial.shape(2, 4));
  const Resize op{.axes = some_axes(trial, x),
                  .interpolation = Interpolation(trial.between(0, 2)),
                  .coordinates = Coordinates(trial.between(0, static_cast<int>(Coordinates::HalfPixelNearest))),
                  .rounding = Rounding(trial.between(0, 3)),
                  .antialias = trial.chance(4)};
  Ints sizes(op.axes.size());
  for (int64_t& size : sizes) size = trial.between(1, 9);
  trial.keep(trial.add(op, {x, trial.builder.integers(sizes)}));
}

void pad(Trial& trial) {
  const Term x = trial.strided_input(trial.real_type(), trial.shape(1, 4));
  const Pad op{some_axes(trial, x), PadMode(trial.between(0, static_cast<int>(PadMode::Wrap)))};
  Ints widths(2 * op.axes.size());
  for (int64_t& width : widths) width = trial.between(0, 3);
  trial.keep(
      trial.add(op, {x, trial.builder.integers(widths), trial.chance() ? Term() : trial.constant(x.type(), {})}));
}

void tile_and_gather(Trial& trial) {
  const Term x = trial.strided_input(trial.real_type(), trial.shape(1, 3));
  Ints copies(x.shape().size());
  for (int64_t& count : copies) count = trial.between(1, 2);
  const Term tiled = trial.add(Tile{}, {x, trial.builder.integers(copies)});
  const int64_t axis = any_axis(trial, x);
  Ints indices(6);
  for (int64_t& index : indices) index = trial.between(-tiled.shape()[axis], tiled.shape()[axis] - 1);
  trial.keep(trial.add(Gather{axis}, {tiled, trial.builder.constant({DataType::Int64, {2, 3}, indices.data()})}));
}

/// The parts are made, given and constant, and where they are quantised one has another scale.
void concat(Trial& trial) {
  const ElementType type = trial.real_type();
  const Term made = trial.add(Unary{UnaryKind::Abs}, {trial.input(type, trial.shape(1, 4))});
  const int64_t axis = any_axis(trial, made);
  Shape shape = made.shape();
  shape[axis] = trial.channels(8);
  const Term given = trial.input_or_constant(type.quantization() ? trial.quantized(3) : type, shape);
  const Term whole = trial.add(Concat{axis}, {made, given, made});
  trial.keep(trial.transposed(whole, 0, any_axis(trial, whole)));
}

/// A run may also bring no rows at all, and a size is worked out from another.
void free_sizes(Trial& trial) {
  const Term x = trial.input(kFloat, {Axis::kFree, 8});
  const Term y = trial.add(kRelu, {trial.add(MatMul{}, {x, trial.constant(kFloat, {8, 8})})});
  const Term turned = trial.add(Reshape{}, {trial.transposed(y, 0, 1), trial.add(ShapeOf{}, {y})});
  trial.keep(trial.add(Concat{0}, {trial.add(Binary{BinaryKind::Add}, {turned, x}), trial.constant(kFloat, {1, 8})}));
}

}  // namespace

const std::vector<Case>& conformance_cases() {
  using enum Operands;
  using enum Grouping;
  static const std::vector<Case> kCases{
      {"convolution", convolution<Floats, Dense>},
      {"depthwise", convolution<Floats, Depthwise>},
      {"transposed", convolution<Floats, Transposed>},
      {"matrix product", matrix_product<Floats>},
      {"8-bit convolution", convolution<Bytes, Dense>, 0},
      {"8-bit depthwise", convolution<Bytes, Depthwise>, 0},
      {"8-bit transposed", convolution<Bytes, Transposed>, 0},
      {"8-bit matrix product", matrix_product<Bytes>, 0},
      {"integer product", integer_product},
      {"narrow weights", narrow_weights},
      {"wide product", wide_product, 0},
      {"fused chain", fused_chain},
      {"8-bit fused chain", fused_bytes},
      {"unary", unary},
      {"binary", binary},
      {"integer arithmetic", integers},
      {"cast", casts},
      {"pool", pool},
      {"softmax", softmax},
      {"normalize", normalize},
      {"reduce", reduce},
      {"scan", scans},
      {"attention", attention},
      {"cache update", cache_update},
      {"rotary", rotary},
      {"resize", resize},
      {"pad", pad},
      {"tile and gather", tile_and_gather, 0},
      {"concat", concat},
      {"free sizes", free_sizes},
      {"graph", random_graph},
  };
  return kCases;
}

}  // namespace ferrule::cli
