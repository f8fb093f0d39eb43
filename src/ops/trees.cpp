#include "ops/trees.h"

#include <cmath>

#include "base/budget.h"
#include "graph/define_op.h"

namespace ferrule {

bool Forest::Branch::holds(double x) const {
  if (passes_nan && std::isnan(x)) return true;
  switch (test) {
    case Test::LessEqual: return x <= threshold;
    case Test::Less: return x < threshold;
    case Test::GreaterEqual: return x >= threshold;
    case Test::Greater: return x > threshold;
    case Test::Equal: return x == threshold;
    case Test::NotEqual: break;
  }
  return x != threshold;
}

void Forest::finish() {
  constexpr int64_t kMost = 1 << 26;  // Kernels count positions in 32 bits.
  require(targets > 0 && targets < kMost && std::ssize(branches) + std::ssize(roots) < kMost, "the trees have ",
          targets, " targets and ", branches.size(), " branches");
  for (const std::vector<Vote>& votes : leaves) {
    for (const Vote& vote : votes)
      require(vote.target >= 0 && vote.target < targets, "there is no target ", vote.target);
  }

  // Depth first, with a stack of its own, since a tree may be as deep as it is large.
  constexpr int64_t kUnseen = 0;
  constexpr int64_t kOnTheWay = -1;
  Ints heights(branches.size(), kUnseen);
  const auto height_of = [&](Link link) { return link < 0 ? 0 : heights[link]; };
  const auto is_unseen = [&](Link link) {
    require(link < 0 ? ~link < std::ssize(leaves) : link < std::ssize(branches),
            "a tree links to a node that it lacks");
    require(height_of(link) != kOnTheWay, "a tree has a cycle");
    return link >= 0 && heights[link] == kUnseen;
  };
  for (const Link root : roots) {
    Ints way;
    if (is_unseen(root)) way.push_back(root);
    while (!way.empty()) {
      const Branch& branch = branches[way.back()];
      heights[way.back()] = kOnTheWay;
      if (const Link next = is_unseen(branch.if_true) ? branch.if_true : branch.if_false; is_unseen(next)) {
        way.push_back(next);
        continue;
      }
      require(branch.feature >= 0 && branch.feature < kMost, "there is no feature ", branch.feature);
      features = std::max(features, branch.feature + 1);
      heights[way.back()] = 1 + std::max(height_of(branch.if_true), height_of(branch.if_false));
      way.pop_back();
    }
    depths.push_back(height_of(root));
  }
}

void TreeEnsemble::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  require(x.rank() == 2 && (x.type == DataType::Float32 || x.type == DataType::Float64),
          "the rows must be a matrix of float32 or float64, not ", x.type, x.shape);
  require(!x.shape[1].known() || x.shape[1].number() >= forest->features, "the trees read ", forest->features,
          " features, but a row has ", x.shape[1]);
  in.output(x.type, {x.shape[0], forest->targets});
}

void TreeEnsemble::evaluate(const Evaluation& io) const {
  const int64_t rows = io.input(0).shape()[0];
  spend_folding(static_cast<double>(rows) * static_cast<double>(forest->branches.size()));
  const Reals x = reals(io.input(0));
  Reals results(io.output().size());
  std::vector<bool> has_vote(results.size());
  for (int64_t row = 0; row < rows; ++row) {
    io.may_stop_after(std::ssize(forest->branches));
    for (Forest::Link link : forest->roots) {
      while (link >= 0) {
        const Forest::Branch& branch = forest->branches[link];
        link = branch.holds(x[row * io.input(0).shape()[1] + branch.feature]) ? branch.if_true : branch.if_false;
      }
      for (const auto& [target, weight] : forest->leaves[~link]) {
        const int64_t at = row * forest->targets + target;
        if (kind == VoteKind::Sum) {
          results[at] += weight;
        } else if (!has_vote[at] || (kind == VoteKind::Min ? weight < results[at] : weight > results[at])) {
          results[at] = weight;
        }
        has_vote[at] = true;
      }
    }
  }
  store(io.output(), results);
}

FERRULE_DEFINE_OP(TreeEnsemble);

}  // namespace ferrule
