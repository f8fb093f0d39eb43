#include "backends/cpu/elementwise/instructions.h"

#include <algorithm>

#include "backends/cpu/elementwise/scalar_kernels.h"
#include "backends/cpu/numbers.h"
#include "ferrule/ops/quantization.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::cpu {
namespace {

using Slot = Chain::Slot;
using Instruction = Chain::Instruction;

bool is_scalar_constant(const Value* value) { return value->data && value->data.size() == 1; }

MapKernel vector_kernel(const MapKernels& kernels, UnaryKind kind) {
  switch (kind) {
    case UnaryKind::Abs: return kernels.abs;
    case UnaryKind::Neg: return kernels.negate;
    case UnaryKind::Ceil: return kernels.ceil;
    case UnaryKind::Floor: return kernels.floor;
    case UnaryKind::Round: return kernels.round;
    case UnaryKind::Sqrt: return kernels.sqrt;
    case UnaryKind::Rsqrt: return kernels.rsqrt;
    case UnaryKind::Reciprocal: return kernels.reciprocal;
    case UnaryKind::Exp: return kernels.exp;
    case UnaryKind::Log: return kernels.log;
    case UnaryKind::Erf: return kernels.erf;
    case UnaryKind::Sin: return kernels.sin;
    case UnaryKind::Cos: return kernels.cos;
    case UnaryKind::Tanh: return kernels.tanh;
    case UnaryKind::Tan: return kernels.tan;
    case UnaryKind::Asin: return kernels.asin;
    case UnaryKind::Acos: return kernels.acos;
    case UnaryKind::Atan: return kernels.atan;
    case UnaryKind::Sinh: return kernels.sinh;
    case UnaryKind::Cosh: return kernels.cosh;
    case UnaryKind::Asinh: return kernels.asinh;
    case UnaryKind::Acosh: return kernels.acosh;
    case UnaryKind::Atanh: return kernels.atanh;
    case UnaryKind::Sign: return kernels.sign;
    case UnaryKind::Clamp: return kernels.clamp;
    case UnaryKind::LeakyRelu: return kernels.leaky_relu;
    case UnaryKind::Elu: return kernels.elu;
    case UnaryKind::Sigmoid: return kernels.sigmoid;
    case UnaryKind::Softplus: return kernels.softplus;
    case UnaryKind::HardSigmoid: return kernels.hard_sigmoid;
    case UnaryKind::HardSwish: return kernels.hard_swish;
    case UnaryKind::Silu: return kernels.silu;
    case UnaryKind::Gelu: return kernels.gelu;
    case UnaryKind::GeluTanh: return kernels.gelu_tanh;
    default: return nullptr;
  }
}

MapKernel arithmetic_kernel(const ArithmeticKernels& kernels, BinaryKind kind) {
  switch (kind) {
    case BinaryKind::Add: return kernels.add;
    case BinaryKind::Sub: return kernels.subtract;
    case BinaryKind::Mul: return kernels.multiply;
    case BinaryKind::Div: return kernels.divide;
    case BinaryKind::Min: return kernels.minimum;
    case BinaryKind::Max: return kernels.maximum;
    default: return nullptr;
  }
}

MapKernel vector_kernel(const MapKernels& kernels, BinaryKind kind) {
  switch (kind) {
    case BinaryKind::SquaredDifference: return kernels.squared_difference;
    case BinaryKind::PRelu: return kernels.prelu;
    case BinaryKind::Pow: return kernels.power;
    case BinaryKind::Atan2: return kernels.atan2;
    default: return arithmetic_kernel(kernels, kind);
  }
}

MapKernel vector_kernel(const DoubleFunctions& kernels, UnaryKind kind) {
  switch (kind) {
    case UnaryKind::Exp: return kernels.exp;
    case UnaryKind::Log: return kernels.log;
    case UnaryKind::Sin: return kernels.sin;
    case UnaryKind::Cos: return kernels.cos;
    case UnaryKind::Tanh: return kernels.tanh;
    case UnaryKind::Sigmoid: return kernels.sigmoid;
    default: return nullptr;
  }
}

MapKernel vector_kernel(const MapKernels& all, BinaryKind kind, const ElementType& type) {
  if (size_of(type) < 4) return nullptr;
  const ArithmeticKernels& kernels = type == DataType::Float64 ? all.doubles
                                     : type == DataType::Int64 ? all.int64s
                                                               : all.int32s;
  return arithmetic_kernel(kernels, kind);
}

/// Whether kernels compute in that very type, and not in float32.
bool is_computed_as_stored(const ElementType& type) { return !is_real(type) || type == DataType::Float64; }

/// A Dequantize whose parameters simply broadcast.
bool is_scaling(const Node& node) {
  const auto* dequantize = node.as<Dequantize>();
  return dequantize && dequantize->block_size == 0 && node.input(1)->type == DataType::Float32;
}

class Writer {
 public:
  Writer(const MapKernels& kernels, std::vector<const Value*>& inputs) : kernels_(kernels), inputs_(inputs) {}

  void write(const Node& node) {
    const Slot result = compute(node);
    slots_[node.output()] = result;
  }

  std::vector<Instruction> instructions;

 private:
  Slot slot_of(const Value* value) {
    const auto [found, is_new] = slots_.try_emplace(value, inputs_.size());
    if (is_new) inputs_.push_back(value);
    return found->second;
  }

  Slot add(Instruction instruction) {
    instruction.constants.extra = instruction.extra.get();
    instructions.push_back(std::move(instruction));
    return Chain::kMostInputs + instructions.size() - 1;
  }

  /// The instruction that makes `value`, if it is the latest and only one node reads its result.
  Instruction* open_maker(const Value* value) {
    const auto found = slots_.find(value);
    const bool is_latest = found != slots_.end() && found->second + 1 == Chain::kMostInputs + instructions.size();
    return is_latest && !instructions.empty() && value->sole_reader() ? &instructions.back() : nullptr;
  }

  Slot as_floats(const Value* value) {
    const ElementType& type = value->type;
    if (type == DataType::Float32) return slot_of(value);
    if (!number_of(type.data_type())) return convert(slot_of(value), type.data_type(), DataType::Float32);
    return add({kernels_.dequantize, {slot_of(value)}, 4, {.in = {coding_of(type)}}});
  }

  Slot convert(Slot slot, DataType from, DataType to) {
    const MapKernel kernel = from == DataType::Float16 && to == DataType::Float32   ? kernels_.widen_halves
                             : from == DataType::Float32 && to == DataType::Float16 ? kernels_.narrow_halves
                                                                                    : nullptr;
    return add({kernel ? kernel : scalar_cast(from, to), {slot}, size_of(to)});
  }

  static MapConstants stored_as(const ElementType& type, const Unary& clamp = kNoClamp) {
    const OutputStage output_stage = output_stage_of(type, clamp);
    const auto zero_point = static_cast<float>(output_stage.zero_point);
    return {
        .alpha = output_stage.lowest + zero_point, .beta = output_stage.highest + zero_point, .out = coding_of(type)};
  }

  Slot from_floats(Slot slot, const ElementType& type) {
    if (type == DataType::Float32) return slot;
    if (!is_quantized(type)) return convert(slot, DataType::Float32, type.data_type());
    return add({kernels_.quantize, {slot}, size_of(type), stored_as(type)});
  }

  Slot compute(const Node& node) {
    if (const Value* input = table_input(node)) return look_up(node, input);
    if (const auto* unary = node.as<Unary>()) return compute(*unary, node.input(0), node.output()->type);
    if (const auto* binary = node.as<Binary>()) return compute(*binary, node);
    const ElementType& type = node.output()->type;
    if (node.as<Select>()) {
      const bool as_they_are = node.input(1)->type == type && node.input(2)->type == type;
      const auto operand = [&](size_t k) { return as_they_are ? slot_of(node.input(k)) : as_floats(node.input(k)); };
      const int64_t size = as_they_are ? size_of(type) : 4;
      const Slot chosen = add({scalar_select(size), {slot_of(node.input(0)), operand(1), operand(2)}, size});
      return as_they_are ? chosen : from_floats(chosen, type);
    }
    const Value* x = node.input(0);
    if (is_scaling(node)) {
      Slot steps = as_floats(x);
      if (node.input(2)) steps = add({kernels_.subtract, {steps, as_floats(node.input(2))}, 4});
      return add({kernels_.multiply, {steps, slot_of(node.input(1))}, 4});
    }
    const bool through_floats = x->type.quantization() || type.quantization() || type == DataType::Float32;
    if (through_floats && x->type != type) return from_floats(as_floats(x), type);
    return convert(slot_of(x), x->type.data_type(), type.data_type());
  }

  Slot compute(const Unary& op, const Value* x, const ElementType& type) {
    if (is_computed_as_stored(x->type)) {
      const MapKernel kernel = is_real(x->type) ? vector_kernel(kernels_.of_doubles, op.kind) : nullptr;
      return add({kernel ? kernel : scalar_unary(op, x->type.data_type()),
                  {slot_of(x)},
                  size_of(type),
                  {},
                  std::make_shared<Unary>(op)});
    }
    const MapKernel on_halves = op.kind == UnaryKind::Clamp       ? kernels_.clamp_halves
                                : op.kind == UnaryKind::HardSwish ? kernels_.hard_swish_halves
                                                                  : nullptr;
    if (on_halves && x->type == DataType::Float16 && type == x->type)
      return add({on_halves, {slot_of(x)}, 2, {op.alpha, op.beta}});
    const MapKernel kernel = vector_kernel(kernels_, op.kind);
    if (!kernel) {
      const Slot y = add({scalar_unary(op, DataType::Float32), {as_floats(x)}, 4, {}, std::make_shared<Unary>(op)});
      return from_floats(y, type);
    }
    return from_floats(add({kernel, {as_floats(x)}, 4, {op.alpha, op.beta}}), type);
  }

  Slot compute(const Binary& op, const Node& node) {
    const Value* a = node.input(0);
    const Value* b = node.input(1);
    const ElementType& type = node.output()->type;
    if ((op.kind == BinaryKind::Min || op.kind == BinaryKind::Max) && a->type == type && b->type == type) {
      const ExtremeKernels* extreme = extreme_kernels(kernels_, type, op.kind == BinaryKind::Max);
      if (extreme) return add({extreme->map, {slot_of(a), slot_of(b)}, size_of(type)});
    }
    if (is_computed_as_stored(a->type)) {
      const MapKernel kernel = vector_kernel(kernels_, op.kind, a->type);
      return add({kernel ? kernel : scalar_binary(op.kind, a->type.data_type()),
                  {slot_of(a), slot_of(b)},
                  size_of(type),
                  {},
                  std::make_shared<Binary>(op)});
    }
    const bool all_bytes = is_coded_byte(a->type) && is_coded_byte(b->type) && is_coded_byte(type) &&
                           a->type.data_type() == b->type.data_type();
    if (all_bytes && (op.kind == BinaryKind::Add || op.kind == BinaryKind::Sub || op.kind == BinaryKind::Mul)) {
      MapConstants constants = stored_as(type);
      constants.in[0] = coding_of(a->type);
      constants.in[1] = coding_of(b->type);
      if (op.kind == BinaryKind::Sub) constants.in[1].scale *= -1;
      const MapKernel kernel = op.kind == BinaryKind::Mul ? kernels_.multiply_bytes : kernels_.add_bytes;
      return add({kernel, {slot_of(a), slot_of(b)}, 1, constants});
    }
    const MapKernel on_halves = op.kind == BinaryKind::Add   ? kernels_.add_halves
                                : op.kind == BinaryKind::Mul ? kernels_.multiply_halves
                                                             : nullptr;
    if (on_halves && type == DataType::Float16 && a->type == type && b->type == type)
      return add({on_halves, {slot_of(a), slot_of(b)}, 2});
    if (op.kind == BinaryKind::Pow && is_scalar_constant(b)) {
      if (const auto power = simple_power(a, reals(b->data)[0])) return from_floats(*power, type);
    }
    const MapKernel kernel = vector_kernel(kernels_, op.kind);
    const Slot result = add({kernel ? kernel : scalar_binary(op.kind, DataType::Float32),
                             {as_floats(a), as_floats(b)},
                             op.compares() ? 1 : 4,
                             {},
                             std::make_shared<Binary>(op)});
    return op.compares() ? result : from_floats(result, type);
  }

  std::optional<Slot> simple_power(const Value* base, double exponent) {
    const MapKernel first = exponent == 2 || exponent == 3 || exponent == 4 ? kernels_.square
                            : exponent == 0.5                               ? kernels_.sqrt
                            : exponent == -0.5                              ? kernels_.rsqrt
                            : exponent == -1                                ? kernels_.reciprocal
                                                                            : nullptr;
    if (!first) return std::nullopt;
    const Slot x = as_floats(base);
    const Slot y = add({first, {x}, 4});
    return exponent > 2 ? add({kernels_.multiply, {y, exponent == 3 ? x : y}, 4}) : y;
  }

  /// The one input of 8 bits that decides the node's result of 8 bits; null if there is none.
  static const Value* table_input(const Node& node) {
    const Value* varying = nullptr;
    for (const Value* input : node.inputs) {
      if (!input || is_scalar_constant(input)) continue;
      if (varying && varying != input) return nullptr;
      varying = input;
    }
    return varying && size_of(varying->type) == 1 && is_coded_byte(node.output()->type) ? varying : nullptr;
  }

  Slot look_up(const Node& node, const Value* x) {
    Instruction* maker = open_maker(x);
    const auto* clamp = node.as<Unary>();
    const bool maker_clamps =
        maker && (maker->kernel == kernels_.add_bytes || maker->kernel == kernels_.multiply_bytes);
    if (maker_clamps && clamp && clamp->kind == UnaryKind::Clamp && x->type == node.output()->type) {
      const MapConstants bounds = stored_as(x->type, *clamp);
      maker->constants.alpha = std::clamp(maker->constants.alpha, bounds.alpha, bounds.beta);
      maker->constants.beta = std::clamp(maker->constants.beta, bounds.alpha, bounds.beta);
      return slot_of(x);
    }

    // The plain evaluation fills the table, from every byte or from what the table before it gives.
    const bool composes = maker && maker->kernel == kernels_.look_up;
    using Table = std::array<uint8_t, 256>;
    Table arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments[i] = composes ? static_cast<const uint8_t*>(maker->constants.extra)[i] : i;
    }
    std::vector<Tensor> inputs;
    for (const Value* input : node.inputs) {
      inputs.push_back(input == x ? Tensor(x->type, {256}, arguments.data()) : input->data.reshape({}));
    }
    const auto table = std::make_shared<Table>();
    const Tensor results(node.output()->type, {256}, table->data());
    evaluate(node.op, {inputs, {&results, 1}});
    const Slot operand = composes ? maker->operands[0] : slot_of(x);
    if (composes) instructions.pop_back();
    return add({kernels_.look_up, {operand}, 1, {}, table});
  }

  const MapKernels& kernels_;
  std::vector<const Value*>& inputs_;
  std::unordered_map<const Value*, Slot> slots_;
};

}  // namespace

bool is_chainable(const Node& node) {
  const ElementType& result = node.output()->type;
  const auto inputs_are = [&](auto test) {
    return std::ranges::all_of(node.inputs, [&](const Value* input) { return !input || test(input->type); });
  };
  const auto is_plain = [](const ElementType& type) { return !type.quantization() && size_of(type) > 0; };
  if (!node.as<Unary>() && !node.as<Binary>() && !node.as<Select>() && !node.as<Cast>() && !is_scaling(node))
    return false;
  const ElementType& first = node.input(0)->type;

  if (node.as<Cast>()) {
    if (is_plain(first) && is_plain(result)) return scalar_cast(first.data_type(), result.data_type()) != nullptr;
    const bool is_sum = first.data_type() == DataType::Int32 && is_uniform(first);
    return first != result && (is_like_floats(first) || is_sum) && is_like_floats(result);
  }
  if (is_scaling(node)) {
    const auto has_number = [&](const ElementType& type) { return is_plain(type) && number_of(type.data_type()); };
    return inputs_are(has_number) && result == DataType::Float32 && first != DataType::Float32;
  }
  if (node.as<Select>()) {
    const ElementType& a = node.input(1)->type;
    const ElementType& b = node.input(2)->type;
    return (a == result && b == result && is_plain(result)) || (is_coded(a) && is_coded(b) && is_coded(result));
  }
  if (!is_computed_as_stored(first))
    return inputs_are(is_like_floats) && (is_like_floats(result) || result == DataType::Bool);
  if (const auto* unary = node.as<Unary>()) return first == result && scalar_unary(*unary, first.data_type());
  const Binary& binary = *node.as<Binary>();
  return first == node.input(1)->type && (binary.compares() || first == result) &&
         scalar_binary(binary.kind, first.data_type());
}

std::vector<Instruction> write_instructions(const MapKernels& kernels, std::span<const Node* const> nodes,
                                            std::vector<const Value*>& inputs) {
  Writer writer(kernels, inputs);
  for (const Node* node : nodes) writer.write(*node);
  return std::move(writer.instructions);
}

}  // namespace ferrule::cpu
