#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/elementwise/scalar_kernels.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "ferrule/ops/quantization.h"

// Quantize, whose parameters come with the run and broadcast to its input.
namespace ferrule::cpu {
namespace {

enum : Chain::Slot { kValues, kScale, kZeroPoint };

Chain quantizer(const MapKernels& map, DataType to, bool has_zero_point) {
  std::vector<Chain::Instruction> instructions;
  const auto add = [&](Chain::Instruction instruction) {
    instructions.push_back(std::move(instruction));
    return Chain::kMostInputs + instructions.size() - 1;
  };
  std::vector<int64_t> input_sizes{4, 4};
  Chain::Slot steps = add({map.divide, {kValues, kScale}, 4});
  if (has_zero_point) {
    // Ties go to even before the zero point is added, and NaN becomes the zero point.
    steps = add({map.round, {add({zero_nans, {steps}, 4})}, 4});
    steps = add({map.add, {steps, add({map.dequantize, {kZeroPoint}, 4, {.in = {coding_of(to)}}})}, 4});
    input_sizes.push_back(size_of(to));
  }
  const IntegerRange range = range_of(to);
  add({map.quantize,
       {steps},
       size_of(to),
       {.alpha = static_cast<float>(range.lowest), .beta = static_cast<float>(range.highest), .out = coding_of(to)}});
  return {std::move(instructions), std::move(input_sizes)};
}

void compile(const Node& node, Draft& draft) {
  for (const Value* input : node.inputs) draft.read(input, Layout::DenseLastAxis);
  draft.write(node.output(), Layout::DenseLastAxis);
  const auto chain = std::make_shared<const Chain>(
      quantizer(draft.kernels.map, node.as<Quantize>()->to, node.input(kZeroPoint) != nullptr));
  draft.compiled.plan = [chain](const Planning& planning) { return plan_chain(*chain, planning); };
  convert_operands_to_floats(draft);
}

std::string refusal(const Node& node) {
  const Quantize& op = *node.as<Quantize>();
  if (op.block_size != 0) return "it takes no blocks";
  const bool fits = is_like_floats(node.input(kValues)->type) && is_like_floats(node.input(kScale)->type) &&
                    node.output()->type == op.to && (size_of(op.to) == 1 || size_of(op.to) == 2);
  return fits ? "" : text("it has no kernel from ", node.input(kValues)->type, " to ", node.output()->type);
}

constexpr Operator kOperators[] = {{"Quantize", refusal, compile}};

}  // namespace

Operators scaling_operators() { return kOperators; }

}  // namespace ferrule::cpu
