#pragma once

#include "graph/op.h"

namespace ferrule {

/// Makes the sequence that a run gives to its caller. Inputs: the items' elements end to end, and their shapes as the
/// rows of a matrix.
struct MakeSequence {
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(MakeSequence);
};

}  // namespace ferrule
