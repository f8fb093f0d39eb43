#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "passes/passes.h"
#include "trial.h"

namespace ferrule::testing {
namespace {

/// Grows a graph out of the operators that passes move, join and fold. Sizes repeat, so that a rewrite which confuses
/// two axes still fits, and gives a wrong result.
class RandomModel {
 public:
  RandomModel(Sketch& sketch, unsigned seed) : s_(sketch), random_(seed) {}

  Term build() {
    const int64_t size = pick(2, 4);
    add(s_.input({pick(1, 2), size, size, pick(2, 4)}, chance(2) ? Ints{} : Ints{0, 3}));
    for (int64_t count = pick(4, 24); count > 0; --count) {
      const Term x = tensors_[chance(4) ? pick(0, std::ssize(tensors_) - 1) : std::ssize(tensors_) - 1];
      const Term y = chance(2) ? moved(x) : computed(x);
      if (y.rank() >= 2 && y.rank() <= 5 && element_count(shape_of(y)) <= 2000) add(chance(12) ? s_.keep(y) : y);
    }
    return tensors_.back();
  }

 private:
  int64_t pick(int64_t lowest, int64_t highest) { return random_int(random_, lowest, highest); }
  bool chance(int64_t one_in) { return pick(1, one_in) == 1; }
  void add(Term x) { tensors_.push_back(x); }

  /// With a typical number for each symbol.
  static Shape shape_of(Term x) {
    Shape shape;
    for (const Dim& size : x->shape) shape.push_back(size.known() ? size.number() : 8);
    return shape;
  }

  Term alike(Term x) {
    std::vector<Term> found;
    std::ranges::copy_if(tensors_, std::back_inserter(found), [&](Term y) { return y->shape == x->shape; });
    return found[pick(0, std::ssize(found) - 1)];
  }

  Term constant_for(Term x) {
    Shape shape;
    for (auto axis = static_cast<size_t>(pick(0, std::ssize(x->shape))); axis < x.rank(); ++axis) {
      shape.push_back(x->shape[axis].known() && chance(2) ? x->shape[axis].number() : 1);
    }
    return s_.weights(shape);
  }

  Term moved(Term x) {
    const int64_t rank = std::ssize(x->shape);
    const int64_t axis = pick(0, rank - 1);
    const Dim size = x.dim(axis);
    switch (pick(0, 9)) {
      case 0: return x.flatten(axis, std::min(axis + 2, rank));
      case 1: return size.known() && size.number() % 2 == 0 ? x.unflatten(axis, {2, -1}) : x.unsqueeze({axis});
      case 2: return size == 1 ? x.squeeze({axis}) : x.slice(axis, 0, INT32_MAX, 2);
      case 3: return x.concat(axis, {alike(x)});
      case 4: return x.then(Pad{{axis}}, {x.ints({pick(0, 1), pick(0, 1)})});
      case 5: return x.gather(axis, chance(2) ? x.ints({0}) : x.ints({-1}).squeeze({0}));
      case 6: return x.reshape(x.size(axis).concat(0, {x.ints({-1})}));
      case 7: return size.known() ? x.slice(axis, size.number() / 2, size.number()) : x.reshape(alike(x).sizes());
      default: return x.move_axis(axis, pick(0, rank - 1));
    }
  }

  Term computed(Term x) {
    const int64_t axis = pick(0, std::ssize(x->shape) - 1);
    switch (pick(0, 11)) {
      case 0: return x.then(chance(2) ? kRelu : Unary{UnaryKind::Tanh});
      case 1: return x * x.unary(UnaryKind::Sigmoid);
      case 2: return chance(2) ? x * constant_for(x) : constant_for(x) - x;
      case 3: return x + constant_for(x);
      case 4: return x + alike(x);
      case 5: return x * alike(x).reduce(ReduceKind::Mean, {axis});
      case 6: return x.then(Softmax{axis});
      case 7: return x / ((x * x).reduce(ReduceKind::Mean, {axis}) + 0.5).unary(UnaryKind::Sqrt);
      case 8: return x.dim(-1).known() ? x.matmul(s_.weights({x.dim(-1).number(), pick(1, 4)})) : x;
      case 9: return x.matmul(alike(x).move_axis(-1, -2)).then(Softmax{x.axis(-1)}).matmul(alike(x));
      default: return x.rank() == 4 && x.dim(1).known() ? s_.conv(x, pick(1, 4), chance(2) ? 1 : 3) : x;
    }
  }

  Sketch& s_;
  Random random_;
  std::vector<Term> tensors_;
};

TEST(RandomGraphs, KeepTheirResults) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    canonical([&](Sketch& s) { return RandomModel(s, seed).build(); }, 1e-3);
  }
}

// A pass that is quadratic would take minutes.
TEST(RandomGraphs, ADeepNetworkIsNoHarderThanAShallowOne) {
  constexpr size_t kBlocks = 3000;
  Sketch s;
  const Term first = s.input({1, 2, 3, 3});
  Term x = first;
  for (size_t block = 0; block < kBlocks; ++block) x = (s.conv(x, 2) * s.weights({2, 1, 1}) + first).then(kRelu) + x;
  s.keep(x);
  canonicalize(s.graph);
  EXPECT_EQ(s.graph.node_count(), 4 * kBlocks + 2);
}

}  // namespace
}  // namespace ferrule::testing
