#pragma once

#include <unordered_map>

#include "base/fail.h"
#include "graph/graph.h"
#include "tensor/elements.h"

// What a graph must give: the results of its operators' plain evaluations, node by node as it is written, each with a
// bound on how far a correct engine may be from it.
namespace ferrule::testing {

/// In any tensor, so that no evaluation takes long.
inline constexpr int64_t kMostElements = 200'000;

struct Estimate {
  Tensor value;
  /// For each element, in real units; empty if all are exact. Infinity allows anything, NaN included. With less, an
  /// element that is not finite must be met exactly.
  Reals slack;

  double slack_at(size_t index) const { return slack.empty() ? 0 : slack[index]; }
};
using Estimates = std::vector<Estimate>;

/// One operator's plain evaluation. `types` override those of the first outputs.
std::vector<Tensor> evaluate_plainly(const Op& op, const std::vector<Tensor>& inputs,
                                     const std::vector<ElementType>& types);

/// The same, with the slack that follows from that of the inputs and from the operator's own rounding. Fails if the
/// operands are unfit, or if an index or a size is not exact.
Estimates estimate(const Op& op, const Estimates& inputs, const std::vector<ElementType>& types);

/// Works out the values of a graph on demand, for one set of inputs. The graph may grow meanwhile.
class Oracle {
 public:
  /// Each term of a float product may be off by `product_rounding` of its size, beyond what float32 loses.
  explicit Oracle(double product_rounding) : product_rounding_(product_rounding) {}
  Oracle() = default;

  void bind(const Value* input, Estimate given) { known_[input] = std::move(given); }
  const Estimate& operator[](const Value* value);

 private:
  double product_rounding_ = 0;
  std::unordered_map<const Value*, Estimate> known_;
};

/// The largest magnitude that is finite.
double magnitude_of(const Reals& values);

/// Whether no element is, or may be, a NaN or an infinity.
bool is_finite(const Estimate& estimate);

/// How many elements are finite, and have so little slack that a wrong one would show.
int64_t count_telling(const Estimate& estimate);

/// The first way in which `actual` is not what is expected; empty if there is none.
std::string departure(const Tensor& actual, const Estimate& expected);

}  // namespace ferrule::testing
