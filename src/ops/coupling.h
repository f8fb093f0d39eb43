#pragma once

#include "graph/op.h"

namespace ferrule {

/// From the probability that class i beats class j, for each pair i < j in order, to one for each class:
/// [rows, pairs] to [rows, classes].
///
/// It is the second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise
/// coupling" (2004). It stops as early as LIBSVM does, which shows in the third digit.
struct CouplePairs {
  int64_t classes = 2;
  FERRULE_OP(CouplePairs, classes);
};

}  // namespace ferrule
