#include "formats/compositions.h"

#include <numbers>

#include "base/fail.h"
#include "ops/compose.h"
#include "ops/indexing.h"
#include "ops/selection.h"

namespace ferrule {

Term first(Term count, Term x) { return {x.graph(), slice_to(x.graph(), x, 0, count)}; }

Term non_zero(Term x) {
  const Term indices = x.then(NonZero{});
  return first(indices.sibling(1), indices);
}

Term diagonals(Term x) { return x.size(-1).range() - x.size(-2).range().unsqueeze({1}); }

Term reverse_sequence(Term x, Term lengths, int64_t time, int64_t batch) {
  const Term steps = x.size(time).range().with_trailing_axes(x.rank() - time);
  const Term ends = lengths.with_trailing_axes(x.rank() - batch);
  const Term sources = steps.binary(BinaryKind::Less, ends).select(ends - steps - 1.0, steps);
  return x.then(GatherElements{time}, {sources.expand(x.sizes())});
}

/// The largest of the logits, after Gumbel noise is added to each, is a sample of their softmax.
Term sample_classes(Term logits, Term count, const RandomStream& stream) {
  require(logits.rank() == 2, "shape ", logits->shape, " is not [batch, classes]");
  const Term uniform = logits.size(0).concat(0, {count, logits.size(1)}).then(Random{Distribution::Uniform, stream});
  const Term noise = uniform.unary(UnaryKind::Log).unary(UnaryKind::Neg).unary(UnaryKind::Log);
  return (logits.cast(DataType::Float32).unsqueeze({1}) - noise).then(ArgReduce{2}).squeeze({2});
}

Term space_to_depth(Term x, int64_t block) {
  return x.unflatten(2, {-1, block}).unflatten(1, {-1, block}).transpose({0, 1, 3, 2, 4, 5}).flatten(3, 6);
}

Term depth_to_space(Term x, int64_t block) {
  return x.unflatten(3, {block, block, -1}).transpose({0, 1, 3, 2, 4, 5}).flatten(3, 5).flatten(1, 3);
}

Term frames(Term signal, int64_t axis, Term length, int64_t step) {
  require(step > 0, "the step between frames is ", step);
  const Term count = (signal.size(axis) - length).binary(BinaryKind::FloorDiv, signal.ints({step})) + 1.0;
  return signal.gather(axis, (count.range() * signal.ints({step})).unsqueeze({1}) + length.range());
}

Term cosine_window(Term size, bool periodic, const std::array<double, 3>& a) {
  const Term count = size.cast(DataType::Float64);
  const Term period = (count - (periodic ? 0.0 : 1.0)).binary(BinaryKind::Max, 1.0);
  const Term angle = count.range() * (2 * std::numbers::pi) / period;
  return (angle * 2.0).unary(UnaryKind::Cos) * a[2] - angle.unary(UnaryKind::Cos) * a[1] + a[0];
}

}  // namespace ferrule
