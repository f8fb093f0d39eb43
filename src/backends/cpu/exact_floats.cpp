#include "backends/cpu/exact_floats.h"

#include "backends/cpu/filters.h"
#include "backends/cpu/numbers.h"

namespace ferrule::cpu {

bool floats_sum_exactly(const Node& product, size_t channel_axis, int64_t depth) {
  if (!product_refusal(product, channel_axis).empty() || product.input(kInputZeroPoint) ||
      product.input(kWeightZeroPoint))
    return false;
  const ProductKind kind(product, channel_axis);
  const int64_t largest = depth * 255 * (kind.weights_are_bytes ? 128 : 255) + low_part(-1);
  return kind.arithmetic == Arithmetic::Requantized && is_coded_byte(kind.input) && largest <= 1 << 24;
}

Chain centering(const Kernels& kernels, const ElementType& type) {
  Coding coding = coding_of(type);
  coding.scale = 1;
  return {{{kernels.map.dequantize, {0}, 4, {.in = {coding}}}}, {size_of(type)}};
}

Chain requantizing(const Kernels& kernels, const OutputStage& output_stage, bool has_bias) {
  enum : Chain::Slot { kSums, kMultipliers, kHighBiases };
  std::vector<Chain::Instruction> instructions;
  const auto latest = [&] { return instructions.empty() ? kSums : Chain::kMostInputs + instructions.size() - 1; };
  if (has_bias) instructions.push_back({kernels.map.add, {kSums, kHighBiases}, 4});
  instructions.push_back({kernels.map.multiply, {latest(), kMultipliers}, 4});
  const auto zero_point = static_cast<float>(output_stage.zero_point);
  const MapConstants stored{.alpha = output_stage.lowest + zero_point,
                            .beta = output_stage.highest + zero_point,
                            .out = {output_stage.number, 1, output_stage.zero_point}};
  instructions.push_back({kernels.map.quantize, {latest()}, size_of(output_stage.number), stored});
  return {std::move(instructions), std::vector<int64_t>(has_bias ? 3 : 2, 4)};
}

}  // namespace ferrule::cpu
