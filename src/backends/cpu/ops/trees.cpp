#include "ops/trees.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"
#include "base/budget.h"

// A branch of a tree goes either way as often, so a processor that guesses is wrong half the time. Here a step down is
// arithmetic, and eight walks take turns, which hides the wait for each one's loads.
//
// Every test becomes "is the key in this range?". A *key* is a float's bits, rearranged so that unsigned order is
// numeric order. Keys wrap round, and then the NaNs of both signs are neighbours, so a range can take them or not:
//
//     ... NaN | -inf ... -0 | +0 ... +inf | NaN ...
//       \______________ they meet ______________/
namespace ferrule::cpu {
namespace {

constexpr int64_t kLanes = 8;
/// The rows that go down one tree before the next, while it is in the first-level cache.
constexpr int64_t kBlockRows = 128;

template <class Real>
class PackedForest {
 public:
  explicit PackedForest(const Forest& forest) : targets_(forest.targets), depths_(forest.depths) {
    std::vector<Key> first_votes;
    for (const std::vector<Forest::Vote>& leaf : forest.leaves) first_votes.push_back(add_votes(leaf));
    // By feature, the offset of its keys; and by branch, its two children. Neither has any at first.
    std::vector<std::optional<uint32_t>> offsets(forest.features);
    std::vector<std::optional<uint32_t>> children(forest.branches.size());
    nodes_.resize(forest.roots.size());
    for (uint32_t tree = 0; tree < forest.roots.size(); ++tree) {
      // Breadth first, so that the top of a tree is dense.
      Unpacked queue{{tree, forest.roots[tree]}};
      for (size_t k = 0; k < queue.size(); ++k) {
        const auto [at, link] = queue[k];
        if (link < 0) {
          nodes_[at] = {first_votes[~link], ~Key{0}, 0, at};
          continue;
        }
        const Forest::Branch& branch = forest.branches[link];
        std::optional<uint32_t>& offset = offsets[branch.feature];
        if (!offset) {
          offset = features_.size() * kLanes;
          features_.push_back(branch.feature);
        }
        if (!children[link]) children[link] = add_children(branch, *offset, queue);
        nodes_[at] = asking(keys_of(branch), *offset, *children[link]);
      }
    }
  }

  size_t bytes() const { return nodes_.size() * sizeof(Node) + votes_.size() * sizeof(Vote); }
  int64_t steps_per_row() const { return std::accumulate(depths_.begin(), depths_.end(), int64_t{1}); }
  int64_t scratch_bytes(int64_t rows) const { return ceil_div(rows, kLanes) * group_keys() * int64_t{sizeof(Key)}; }

  void run(const Real* x, int64_t width, int64_t rows, std::byte* scratch, Real* out) const {
    // The keys lie as [group of 8 rows, feature, row], so the walks of a group differ by a constant offset.
    auto* keys = reinterpret_cast<Key*>(scratch);
    for (int64_t row = 0; row < rows; ++row) {
      Key* own = keys + row / kLanes * group_keys() + row % kLanes;
      *own = 0;  // A leaf reads the first, even if no branch does.
      for (size_t k = 0; k < features_.size(); ++k) own[k * kLanes] = key_of(x[row * width + features_[k]]);
    }
    std::fill_n(out, rows * targets_, 0);

    const int64_t trees = std::ssize(depths_);
    const int64_t grouped = rows / kLanes * kLanes;
    for (int64_t tree = 0; tree < trees && grouped > 0; ++tree) {
      for (int64_t row = 0; row < grouped; row += kLanes) {
        Lanes at;
        at.fill(static_cast<uint32_t>(tree));
        walk<1>(at, keys + row / kLanes * group_keys(), depths_[tree]);
        for (int64_t lane = 0; lane < kLanes; ++lane) vote(at[lane], out + (row + lane) * targets_);
      }
    }
    // A row that has no group goes down eight trees at a time.
    for (int64_t row = grouped; row < rows; ++row) {
      for (int64_t first = 0; first < trees; first += kLanes) {
        const int64_t count = std::min(kLanes, trees - first);
        Lanes at;
        for (int64_t lane = 0; lane < kLanes; ++lane)
          at[lane] = static_cast<uint32_t>(first + std::min(lane, count - 1));
        walk<0>(at, keys + row / kLanes * group_keys() + row % kLanes,
                *std::max_element(&depths_[first], &depths_[first] + count));
        for (int64_t lane = 0; lane < count; ++lane) vote(at[lane], out + row * targets_);
      }
    }
  }

 private:
  using Key = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  using Lanes = std::array<uint32_t, kLanes>;
  static constexpr Real kInfinite = std::numeric_limits<Real>::infinity();

  /// The walk goes to `next` if the key is at most `span` above `low`, and else to the node after that. A leaf spans
  /// all keys and is its own next, and its `low` is its first vote.
  struct Node {
    Key low;
    Key span;
    uint32_t keys;
    uint32_t next;
  };
  /// [begin, end), round the circle.
  struct Keys {
    Key begin = 0;
    Key end = 0;
    /// What equal ends mean.
    bool may_be_all = false;
  };
  /// Nodes that have a place, and what each is to become.
  using Unpacked = std::vector<std::pair<uint32_t, Forest::Link>>;
  struct Vote {
    Real weight;
    uint32_t target : 31;
    uint32_t is_last : 1;
  };

  static Key key_of(Real x) {
    constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
    const auto bits = std::bit_cast<Key>(x);
    return bits ^ (static_cast<Key>(static_cast<std::make_signed_t<Key>>(bits) >> (8 * sizeof(Key) - 1)) | kSign);
  }

  /// The key of the largest Real that is at most `bound`, and that of the smallest that is at least `bound`.
  static Key last_up_to(double bound) {
    const auto nearest = static_cast<Real>(bound);
    // Adding 0 makes +0 of -0.
    return key_of((nearest > bound ? std::nextafter(nearest, -kInfinite) : nearest) + Real{0});
  }
  static Key first_from(double bound) { return ~last_up_to(-bound); }

  static Keys nan_keys() { return {key_of(kInfinite) + 1, key_of(-kInfinite)}; }

  /// Those that pass the test. For an inequality they are the equal ones, which fail it.
  static Keys keys_of(const Forest::Branch& branch) {
    using enum Forest::Test;
    const Key first_nan = nan_keys().begin;
    const Key first_number = nan_keys().end;
    const bool is_equality = branch.test == Equal || branch.test == NotEqual;
    if (std::isnan(branch.threshold)) return branch.passes_nan && !is_equality ? nan_keys() : Keys{};
    const Key from = first_from(branch.threshold);
    const Key past = last_up_to(branch.threshold) + 1;
    if (is_equality) return {from, past};
    if (branch.test == LessEqual || branch.test == Less) {
      return {branch.passes_nan ? first_nan : first_number, branch.test == Less ? from : past, branch.passes_nan};
    }
    return {branch.test == Greater ? past : from, branch.passes_nan ? first_number : first_nan, branch.passes_nan};
  }

  /// A span holds at least one key, so a node that is to take none takes all, to its other child.
  static Node asking(Keys keys, uint32_t offset, uint32_t children) {
    const bool takes_none = keys.begin == keys.end && !keys.may_be_all;
    return {keys.begin, keys.end - keys.begin - 1, offset, children + takes_none};
  }

  uint32_t add_pair() {
    nodes_.resize(nodes_.size() + 2);
    return static_cast<uint32_t>(nodes_.size()) - 2;
  }

  uint32_t add_children(const Forest::Branch& branch, uint32_t offset, Unpacked& queue) {
    const bool is_swapped = branch.test == Forest::Test::NotEqual;
    const uint32_t first = add_pair();
    uint32_t rest = first + 1;
    queue.emplace_back(first, is_swapped ? branch.if_false : branch.if_true);
    if (branch.test == Forest::Test::Equal && branch.passes_nan) {
      // One number and the NaNs are two ranges, and take two steps.
      const uint32_t second = add_pair();
      nodes_[rest] = asking(nan_keys(), offset, second);
      queue.emplace_back(second, branch.if_true);
      rest = second + 1;
      has_double_steps_ = true;
    }
    queue.emplace_back(rest, is_swapped ? branch.if_true : branch.if_false);
    return first;
  }

  int64_t group_keys() const { return std::max<int64_t>(std::ssize(features_), 1) * kLanes; }

  Key add_votes(const std::vector<Forest::Vote>& leaf) {
    const size_t first = votes_.size();
    for (const auto& [target, weight] : leaf) {
      if (weight != 0) votes_.push_back({static_cast<Real>(weight), static_cast<uint32_t>(target), false});
    }
    if (votes_.size() == first) votes_.push_back({});
    votes_.back().is_last = true;
    return static_cast<Key>(first);
  }

  template <int64_t LaneStride>
  [[gnu::always_inline]] void walk(Lanes& at, const Key* keys, int64_t depth) const {
    const Node* nodes = nodes_.data();
    for (depth <<= has_double_steps_; depth > 0; --depth) {
      uint32_t moved = 0;
#pragma GCC unroll 8
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        const Node& node = nodes[at[lane]];
        const uint32_t next = node.next + (keys[node.keys + lane * LaneStride] - node.low > node.span);
        moved |= next ^ at[lane];
        at[lane] = next;
      }
      if (moved == 0) break;
    }
  }

  [[gnu::always_inline]] void vote(uint32_t leaf, Real* sums) const {
    for (const Vote* vote = &votes_[nodes_[leaf].low];; ++vote) {
      sums[vote->target] += vote->weight;
      if (vote->is_last) return;
    }
  }

  int64_t targets_;
  Ints depths_;
  /// The trees' roots come first.
  std::vector<Node> nodes_;
  std::vector<Vote> votes_;
  bool has_double_steps_ = false;
  /// Those that some branch reads.
  Ints features_;
};

template <class Real>
void compile_as(const Forest& trees, Draft& draft) {
  const auto forest = std::make_shared<const PackedForest<Real>>(trees);
  spend_weight_bytes(forest->bytes());
  draft.compiled.weight_bytes = forest->bytes();
  draft.compiled.plan = [forest](const Planning& planning) -> Step {
    const int64_t rows = planning.inputs[0].shape()[0];
    const int64_t width = planning.inputs[0].shape()[1];
    const int64_t targets = planning.outputs[0].shape()[1];
    const int64_t steps = forest->steps_per_row();
    const int threads = useful_threads(planning.threads, 2 * static_cast<double>(rows) * static_cast<double>(steps));
    const int64_t block = std::min(kBlockRows, round_up(ceil_div(rows, threads), kLanes));
    const int64_t thread_bytes = round_up(forest->scratch_bytes(block), kAlignment);
    auto run = [=, &forest = *forest](const Call& call) {
      parallel_for(threads, ceil_div(rows, block), [&](int64_t index, int thread) {
        const int64_t first = index * block;
        call.may_stop_after(block * steps);
        forest.run(call.input<Real>() + first * width, width, std::min(block, rows - first),
                   call.scratch + thread * thread_bytes, call.output<Real>() + first * targets);
      });
    };
    return {std::move(run), static_cast<size_t>(thread_bytes * threads)};
  };
}

void compile(const Node& node, Draft& draft) {
  draft.read(node.input(0));
  draft.write(node.output());
  (node.output()->type == DataType::Float32 ? compile_as<float> : compile_as<double>)(*node.as<TreeEnsemble>()->forest,
                                                                                      draft);
}

std::string refusal(const Node& node) {
  const VoteKind kind = node.as<TreeEnsemble>()->kind;
  return kind == VoteKind::Sum ? "" : text("it has no kernel for ", kind);
}

constexpr Operator kOperators[] = {{"TreeEnsemble", refusal, compile}};

}  // namespace

Operators tree_operators() { return kOperators; }

}  // namespace ferrule::cpu
