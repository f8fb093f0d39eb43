#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

FERRULE_ENUM(ReduceKind, Sum, Mean, Product, Min, Max, LogSumExp)

/// Reduces `axes` to size 1; a Squeeze drops them. No elements give the operation's identity. On bool, `Min` and `Max`
/// are "all" and "any".
struct Reduce {
  ReduceKind kind{};
  Ints axes;
  FERRULE_OP(Reduce, kind, axes);
  std::optional<Op> permuted(const Ints& order) const;
};

/// The int64 index of the largest or smallest element along `axis`, which is reduced to size 1.
struct ArgReduce {
  int64_t axis = 0;
  bool largest = true;
  bool last_of_ties = false;
  FERRULE_OP(ArgReduce, axis, largest, last_of_ties);
  std::optional<Op> permuted(const Ints& order) const;
};

struct CumSum {
  int64_t axis = 0;
  bool exclusive = false;
  bool reverse = false;
  FERRULE_OP(CumSum, axis, exclusive, reverse);
};

}  // namespace ferrule
