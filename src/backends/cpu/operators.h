#pragma once

#include "backends/cpu/draft.h"

namespace ferrule::cpu {

/// How this back end runs one operator.
struct Operator {
  std::string_view name;
  /// Why it cannot run the node; empty if it can.
  std::string (*refusal)(const Node& node);
  /// Fills in a draft that has taken the node: its operands, and how it plans. It may take more nodes.
  void (*compile)(const Node& node, Draft& draft);
};

using Operators = std::span<const Operator>;

Operators elementwise_operators();
Operators layer_operators();
Operators embedding_operators();
Operators matmul_operators();
Operators row_operators();
Operators reduction_operators();
Operators resize_operators();
Operators movement_operators();
Operators attention_operators();
Operators linear_attention_operators();
Operators expert_operators();
Operators cache_operators();
Operators rotary_operators();
Operators quantization_operators();
Operators recurrent_operators();
Operators indexing_operators();
Operators selection_operators();
Operators accumulation_operators();
Operators fourier_operators();
Operators suppression_operators();
Operators tree_operators();
Operators view_operators();
Operators scaling_operators();
Operators volume_operators();
Operators sampling_operators();
Operators gradient_operators();

}  // namespace ferrule::cpu
