#pragma once

#include "ferrule/ops/window.h"

namespace ferrule {

FERRULE_ENUM(PoolKind, Max, Average)

/// Input: x [batch, spatial..., channels]. Padding never wins a maximum.
struct Pool {
  PoolKind kind{};
  Ints kernel;
  Window window;
  /// Whether an average counts the padding, as zeros. It never counts a window's overhang past the padding.
  bool count_padding = false;
  FERRULE_OP(Pool, kind, kernel, window, count_padding);
};

}  // namespace ferrule
