#pragma once

#include "graph/op.h"

namespace ferrule {

/// The products of a mixture of experts, which read only the chosen experts' weights.
///
///   kRows      [tokens, 1 or choices, K]: a row for all of a token's choices, or one for each
///   kMatrices  [experts * N, K]: each expert's N rows in turn
///   kChosen    int64 [tokens, choices]. An expert that does not exist fails the run.
///
/// The result is [tokens, choices, N].
struct ExpertMatMul {
  enum Input : size_t { kRows, kMatrices, kChosen };
  int64_t experts = 1;
  /// As for MatMul.
  bool allows_int8_input = false;
  FERRULE_OP(ExpertMatMul, experts, allows_int8_input);
};

}  // namespace ferrule
