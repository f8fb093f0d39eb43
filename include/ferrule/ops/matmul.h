#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

/// Inputs: a [batch..., M, K], b [batch..., K, N], optional bias [N]. The batch axes broadcast. Quantised operands
/// mean what docs/quantization.md says. Plain integers may have zero points at inputs 3 and 4, and give int32.
struct MatMul {
  /// Whether a back end may round a float `a` to int8, with a scale for each 32 elements, if `b` is quantised.
  bool allows_int8_input = false;
  FERRULE_OP(MatMul, allows_int8_input);
};

}  // namespace ferrule
