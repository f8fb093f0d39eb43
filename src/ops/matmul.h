#pragma once

#include "graph/op.h"

namespace ferrule {

/// Inputs: a [batch..., M, K], b [batch..., K, N], optional bias [N]. The batch axes broadcast. What the operands'
/// types mean, and the optional zero points at inputs 3 and 4, are as for every product: see ops/product.h.
struct MatMul {
  FERRULE_OP(MatMul);
};

}  // namespace ferrule
