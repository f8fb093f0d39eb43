#include "ops/trees.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "formats/onnx/ml/scores.h"
#include "formats/onnx/operators.h"
#include "tensor/elements.h"

namespace ferrule::onnx {
namespace {

using namespace ml;

/// In the order of Forest::Test.
constexpr std::string_view kTests[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"};

/// The file has a list for each field of the nodes, and for each field of the votes.
template <class List>
List column(List list, size_t count, std::string_view name) {
  require(list.size() == count, name, " has ", list.size(), " entries, not ", count);
  return list;
}

Ints integer_column(Lowering& node, std::string_view name, size_t count) {
  return column(node.integers(name), count, name);
}

/// It may be floats or, under another name, a tensor of doubles.
Reals real_list(Lowering& node, const std::string& name) {
  const Tensor floats = node.list(name);
  const Tensor tensor = node.list(name + "_as_tensor");
  return tensor ? reals(tensor) : floats ? reals(floats) : Reals();
}

Ints passing_nan(Lowering& node, size_t count) {
  for (const char* hint : {"nodes_hitrates", "nodes_hitrates_as_tensor"}) node.ignore(hint);
  Ints flags = node.integers("nodes_missing_value_tracks_true");
  flags.resize(count);
  return flags;
}

/// The earlier form, in which a node is known by two numbers. The votes' attributes start with `prefix`.
Forest read_numbered_nodes(Lowering& node, const std::string& prefix, int64_t targets) {
  const std::vector<std::string_view> modes = node.strings("nodes_modes");
  const size_t count = modes.size();
  const Ints trees = integer_column(node, "nodes_treeids", count);
  const Ints numbers = integer_column(node, "nodes_nodeids", count);
  Forest forest{.targets = targets};
  std::map<std::pair<int64_t, int64_t>, Forest::Link> links;
  for (size_t k = 0, branches = 0; k < count; ++k) {
    const auto link = static_cast<Forest::Link>(modes[k] == "LEAF" ? ~forest.leaves.size() : branches++);
    if (link < 0) forest.leaves.emplace_back();
    require(links.emplace(std::pair(trees[k], numbers[k]), link).second, "tree ", trees[k], " has node ", numbers[k],
            " twice");
    if (k == 0 || trees[k] != trees[k - 1]) forest.roots.push_back(link);
  }
  const auto link_to = [&](int64_t tree, int64_t number) {
    const auto found = links.find({tree, number});
    require(found != links.end(), "tree ", tree, " has no node ", number);
    return found->second;
  };

  const Ints features = integer_column(node, "nodes_featureids", count);
  const Reals thresholds = column(real_list(node, "nodes_values"), count, "nodes_values");
  const Ints if_true = integer_column(node, "nodes_truenodeids", count);
  const Ints if_false = integer_column(node, "nodes_falsenodeids", count);
  const Ints passes_nan = passing_nan(node, count);
  for (size_t k = 0; k < count; ++k) {
    if (modes[k] == "LEAF") continue;
    const auto* test = std::ranges::find(kTests, modes[k]);
    if (test == std::end(kTests)) refuse("the mode '", modes[k], "' is not supported");
    forest.branches.push_back({features[k], static_cast<Forest::Test>(test - kTests), thresholds[k], passes_nan[k] != 0,
                               link_to(trees[k], if_true[k]), link_to(trees[k], if_false[k])});
  }

  const Reals weights = real_list(node, prefix + "weights");
  const Ints voted = integer_column(node, prefix + "ids", weights.size());
  const Ints voting_trees = integer_column(node, prefix + "treeids", weights.size());
  const Ints voters = integer_column(node, prefix + "nodeids", weights.size());
  for (size_t k = 0; k < weights.size(); ++k) {
    // Some exporters give weights to branches too, where they count for nothing.
    const Forest::Link link = link_to(voting_trees[k], voters[k]);
    if (link < 0) forest.leaves[~link].push_back({voted[k], weights[k]});
  }
  return forest;
}

/// The form of opset 5, in which a node is known by its position.
Forest read_listed_nodes(Lowering& node) {
  constexpr int64_t kIsMember = 6;
  Forest forest{.roots = node.integers("tree_roots"), .targets = node.integer("n_targets")};
  const Ints voted = node.integers("leaf_targetids");
  const Reals weights = column(reals(node.tensor("leaf_weights")), voted.size(), "leaf_weights");
  for (size_t k = 0; k < voted.size(); ++k) forest.leaves.push_back({{voted[k], weights[k]}});

  const Ints modes = integers(node.tensor("nodes_modes"));
  const size_t count = modes.size();
  const auto links = [&](std::string_view positions, std::string_view flags) {
    Ints all = integer_column(node, positions, count);
    const Ints is_leaf = integer_column(node, flags, count);
    for (size_t k = 0; k < count; ++k) {
      require(all[k] >= 0 && (is_leaf[k] || all[k] < std::ssize(all)), "there is no node ", all[k]);
      all[k] = is_leaf[k] ? ~all[k] : all[k];
    }
    return all;
  };
  const Ints if_true = links("nodes_truenodeids", "nodes_trueleafs");
  const Ints if_false = links("nodes_falsenodeids", "nodes_falseleafs");
  const Ints features = integer_column(node, "nodes_featureids", count);
  const Reals thresholds = column(reals(node.tensor("nodes_splits")), count, "nodes_splits");
  const Ints passes_nan = passing_nan(node, count);
  // The sets follow each other, with a NaN after each.
  const Reals members = node.has("membership_values") ? reals(node.tensor("membership_values")) : Reals();
  auto member = members.begin();
  forest.branches.resize(count);
  for (size_t k = 0; k < count; ++k) {
    require(modes[k] >= 0 && modes[k] <= kIsMember, "there is no mode ", modes[k]);
    Forest::Branch branch{
        features[k], static_cast<Forest::Test>(modes[k]), thresholds[k], passes_nan[k] != 0, if_true[k], if_false[k]};
    if (modes[k] == kIsMember) {
      // A chain of tests for equality, which ends with one that only a passing NaN can meet.
      branch.test = Forest::Test::Equal;
      for (branch.threshold = NAN; member != members.end() && !std::isnan(*member); branch.threshold = *member++) {
        forest.branches.push_back(branch);
        branch.if_false = std::ssize(forest.branches) - 1;
        branch.passes_nan = false;
      }
      if (member != members.end()) ++member;
    }
    forest.branches[k] = branch;
  }
  return forest;
}

/// In the order of TreeEnsemble's numbers for them.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

Term evaluate_trees(Term rows, Forest forest, Aggregate aggregate) {
  forest.finish();
  const auto trees = static_cast<double>(forest.roots.size());
  const VoteKind kind = aggregate == Aggregate::Min   ? VoteKind::Min
                        : aggregate == Aggregate::Max ? VoteKind::Max
                                                      : VoteKind::Sum;
  return rows.then(TreeEnsemble{std::move(forest), kind}) / (aggregate == Aggregate::Average ? trees : 1);
}

Term plus_base(Term scores, const Reals& base) {
  if (std::ranges::all_of(base, [](double value) { return value == 0; })) return scores;
  return scores +
         Term(scores.graph(), scores.graph().constant(tensor_of_reals(scores.type(), {std::ssize(base)}, base)));
}

/// A single target has no others to be weighed against.
Term regression(Term scores, Transform transform) {
  return scores.dim(1) == 1 && transform != Transform::Probit && transform != Transform::Logistic
             ? scores
             : transformed(scores, transform);
}

Term lower_tree_ensemble(Lowering& node) {
  const int64_t aggregate = node.integer("aggregate_function", 1);
  const int64_t transform = node.integer("post_transform", 0);
  require(aggregate >= 0 && aggregate <= 3 && transform >= 0 && transform <= 4,
          "the aggregate or the transform is unknown");
  const Term scores = evaluate_trees(rows_of(node, true), read_listed_nodes(node), static_cast<Aggregate>(aggregate));
  return regression(scores, static_cast<Transform>(transform)).cast(node.input(0).type());
}

Term lower_regressor(Lowering& node) {
  using enum Aggregate;
  const auto aggregate =
      node.choice<Aggregate>("aggregate_function", {{"SUM", Sum}, {"AVERAGE", Average}, {"MIN", Min}, {"MAX", Max}});
  const Term scores =
      evaluate_trees(rows_of(node, true), read_numbered_nodes(node, "target_", node.integer("n_targets")), aggregate);
  return regression(plus_base(scores, real_list(node, "base_values")), read_transform(node)).cast(DataType::Float32);
}

Term lower_classifier(Lowering& node) {
  const Tensor labels = first_list(node, {"classlabels_int64s", "classlabels_strings"});
  const Transform transform = read_transform(node);
  const Ints voted = node.integers("class_ids");
  Forest forest = read_numbered_nodes(node, "class_", labels.size());
  Reals base = real_list(node, "base_values");
  if (labels.size() != 2 || voted.empty() || std::ranges::count(voted, voted[0]) != std::ssize(voted)) {
    if (!base.empty()) base.resize(labels.size());
    const Term scores = plus_base(evaluate_trees(rows_of(node, true), std::move(forest), Aggregate::Sum), base);
    return classify(node, labels, winners(scores), transformed(scores, transform));
  }

  // With two classes, all the votes may be for one. They are then the second class's score, whichever they name.
  bool is_probability = transform == Transform::None || transform == Transform::Probit;
  forest.targets = 1;
  for (std::vector<Forest::Vote>& votes : forest.leaves) {
    for (Forest::Vote& vote : votes) {
      vote.target = 0;
      is_probability &= vote.weight >= 0;
    }
  }
  if (base.size() > 1) base = {base[voted[0] != 0]};
  const Term score = plus_base(evaluate_trees(rows_of(node, true), std::move(forest), Aggregate::Sum), base);
  const Term both = is_probability ? with_complement(score) : with_opposite(score);
  const bool is_transformed = transform == Transform::Logistic || transform == Transform::Probit;
  return classify(node, labels, above(score, is_probability ? 0.5 : 0),
                  is_transformed ? transformed(both, transform) : both);
}

constexpr Operator kOperators[] = {
    {"ai.onnx.ml.TreeEnsemble", lower_tree_ensemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", lower_classifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", lower_regressor},
};

}  // namespace

std::span<const Operator> tree_operators() { return kOperators; }

}  // namespace ferrule::onnx
