#include "formats/onnx/operators.h"

#include <algorithm>

#include "base/made_once.h"

namespace ferrule::onnx {
namespace {

constexpr std::array kFamilies{
    activation_operators,
    attention_operators,
    block_quantized_operators,
    control_flow_operators,
    convolution_operators,
    detection_operators,
    einsum_operators,
    elementwise_operators,
    expert_operators,
    fused_attention_operators,
    indexing_operators,
    iterative_operators,
    loss_operators,
    matmul_operators,
    movement_operators,
    ngram_operators,
    normalization_operators,
    packing_operators,
    pooling_operators,
    qlinear_operators,
    quantization_operators,
    random_operators,
    recurrent_operators,
    reduction_operators,
    resize_operators,
    sampling_operators,
    sequence_operators,
    shape_operators,
    signal_operators,
    string_operators,
    early_operators,
    feature_operators,
    linear_model_operators,
    tree_operators,
};

}  // namespace

std::span<const Operator> operators() {
  return made_once([] {
    std::vector<Operator> all;
    for (const auto family : kFamilies) all.insert(all.end(), family().begin(), family().end());
    std::sort(all.begin(), all.end(), [](const Operator& a, const Operator& b) { return a.name < b.name; });
    return all;
  });
}

const Operator* find_operator(std::string_view name) {
  const std::span<const Operator> table = operators();
  const auto found =
      std::partition_point(table.begin(), table.end(), [&](const Operator& op) { return op.name < name; });
  return found != table.end() && found->name == name ? &*found : nullptr;
}

}  // namespace ferrule::onnx
