// Graphs that branch and join, with views between their operators.

#include <algorithm>

#include "conformance/cases.h"
#include "ferrule/ops.h"

namespace ferrule::cli {
namespace {

class Grower {
 public:
  explicit Grower(Trial& trial) : trial_(trial) {}

  void grow() {
    constexpr int64_t kMostElements = 3000;
    made_.push_back(trial_.input(DataType::Float32, trial_.shape(4, 4)));
    for (int64_t nodes = trial_.between(4, 16); nodes > 0; --nodes) {
      const Term x = trial_.chance(4) ? made_[trial_.between(0, std::ssize(made_) - 1)] : made_.back();
      const Term y = trial_.chance(3) ? moved(x) : computed(x);
      if (element_count(y.shape()) > kMostElements) continue;
      made_.push_back(y);
      if (trial_.chance(6)) trial_.keep(y);
    }
    trial_.keep(made_.back());
  }

 private:
  Term alike(const Term& x) {
    std::vector<Term> found;
    std::ranges::copy_if(made_, std::back_inserter(found), [&](const Term& y) { return y.shape() == x.shape(); });
    return found[trial_.between(0, std::ssize(found) - 1)];
  }

  Term moved(const Term& x) {
    Builder& builder = trial_.builder;
    const int64_t axis = trial_.between(0, 3);
    Shape shape = x.shape();
    switch (trial_.between(0, 4)) {
      case 0: return trial_.add(Concat{axis}, {alike(x), x});
      case 1:
        return trial_.add(Slice{{axis}}, {x, builder.integers({shape[axis] / 2}), builder.integers({shape[axis]})});
      case 2: return trial_.add(Slice{{axis}, {-2}}, {x, builder.integers({-1}), builder.integers({INT32_MIN})});
      case 3: std::swap(shape[axis], shape[3]); return trial_.add(Reshape{}, {x, builder.integers(shape)});
      default: return trial_.transposed(x, axis, trial_.between(0, 3));
    }
  }

  /// Nothing here magnifies an error much, so that one tolerance suits any graph.
  Term computed(const Term& x) {
    const int64_t axis = trial_.between(0, 3);
    const int64_t channels = x.shape().back();
    const auto weights = [&](const Shape& shape) { return trial_.constant({DataType::Int8, 1.0F / 512, 0}, shape); };
    const Window same{.padding = Padding::SameUpper};
    switch (trial_.between(0, 9)) {
      case 0: return trial_.add(kRelu, {x});
      case 1: return trial_.add(Binary{BinaryKind::Add}, {x, trial_.constant(DataType::Float32, {channels})});
      case 2: return trial_.add(Binary{BinaryKind::Max}, {x, trial_.add(Reduce{ReduceKind::Mean, {axis}}, {alike(x)})});
      case 3: return trial_.add(Softmax{axis}, {x});
      case 4: return trial_.chance(4) ? trial_.add(CumSum{axis}, {x}) : trial_.add(Unary{UnaryKind::Tanh}, {x});
      case 5: return trial_.add(Pool{PoolKind::Max, {2, 2}, same}, {x});
      case 6: return trial_.add(Conv{same}, {x, weights({trial_.channels(8), 2, 2, channels})});
      case 7: return trial_.add(MatMul{}, {x, weights({channels, trial_.channels(8)})});
      default: return trial_.add(Binary{BinaryKind::Add}, {x, alike(x)});
    }
  }

  Trial& trial_;
  std::vector<Term> made_;
};

}  // namespace

void random_graph(Trial& trial) { Grower(trial).grow(); }

}  // namespace ferrule::cli
