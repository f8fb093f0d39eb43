#pragma once

#include "graph/op.h"
#include "ops/shared.h"

namespace ferrule {

/// Decision trees, as in a random forest or in gradient boosting. They may share branches.
struct Forest {
  enum class Test : uint8_t { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual };
  /// A position in `branches`, or the complement ~k of one in `leaves`.
  using Link = int64_t;

  /// Asks whether `row[feature] TEST threshold`.
  struct Branch {
    int64_t feature;
    Test test;
    double threshold;
    bool passes_nan;
    Link if_true;
    Link if_false;

    bool holds(double x) const;
  };
  struct Vote {
    int64_t target;
    double weight;
  };

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<std::vector<Vote>> leaves;
  int64_t targets = 0;

  // Set by `finish`.
  int64_t features = 0;
  /// For each tree: the most branches on a way down.
  Ints depths;

  /// Fails if a link, a feature or a target is out of range, or if a way down never ends.
  void finish();
};

FERRULE_ENUM(VoteKind, Sum, Min, Max)

/// [rows, features] to [rows, targets], in float32 or float64. Each row goes down each tree, and the votes of the
/// leaves that it reaches are combined. A target with no vote gets 0.
struct TreeEnsemble {
  Shared<Forest> forest;
  VoteKind kind{};
  FERRULE_OP(TreeEnsemble, forest, kind);
};

}  // namespace ferrule
