#include "passes/gradients/backward.h"

#include "base/fail.h"
#include "ferrule/ops/reshaping.h"
#include "ops/compose.h"
#include "ops/definitions.h"
#include "passes/gradients/gradient.h"

namespace ferrule::gradients {

void Backward::give(size_t index, FunctionRef<Term()> make) {
  if (!wants(index)) return;
  const Term part = make().cast(widened_type(input(index).type()));
  Value*& sum = gradients_[input(index)->id];
  sum = sum ? part + Term(y.graph(), sum) : part;
}

void Backward::give_broadcast(size_t index, FunctionRef<Term()> make) {
  give(index, [&] { return sum_to(make(), input(index)->shape, y->shape); });
}

void Backward::differentiate(FunctionRef<Term(std::span<const Term>)> compose) {
  // Stand-ins keep the inputs' gradients apart, even where one input is made from another.
  std::vector<Term> operands;
  Values sources;
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    operands.push_back(wants(k) ? input(k).then(Identity{}) : input(k));
    if (wants(k)) sources.push_back(operands.back());
  }
  operands.resize(operands.size() + 1);
  const Values parts = gradient(y.graph(), compose(operands), dy, sources);
  auto part = parts.begin();
  for (size_t k = 0; k < node.inputs.size(); ++k) give(k, [&] { return Term(y.graph(), *part++); });
}

void Backward::refuse_from(size_t first) const {
  for (size_t k = first; k < node.inputs.size(); ++k) require(!wants(k), "it has no gradient for input ", k);
}

Term sum_to(Term gradient, const Dims& from, const Dims& to) {
  const int64_t added = std::ssize(to) - std::ssize(from);
  Ints axes = iota(0, added);
  for (int64_t axis = added; axis < std::ssize(to); ++axis) {
    // Of two different symbols, only a run can tell whether the first is 1.
    if (from[axis - added] != to[axis] && to[axis] != 1 && from[axis - added].number() == 1) axes.push_back(axis);
  }
  return gradient.reduce(ReduceKind::Sum, axes).squeeze(iota(0, added));
}

Term zeros_like(Term x) { return Term(x.graph(), scalar(x.graph(), widened_type(x.type()), 0)).expand(x.sizes()); }

Term sizes_with(Term x, int64_t axis, Term size) {
  return x.sizes(0, axis).concat(0, {size, x.sizes(axis + 1, std::ssize(x->shape))});
}

Term add_rows(Term sizes, int64_t axis, Term indices, Term rows) {
  const Term zeros = rows.scalar(0).expand(sizes).move_axis(axis, 0);
  const Term updates = rows.transpose(move_axes(rows.rank(), axis, std::ssize(indices->shape), 0));
  return zeros.then(ScatterNd{ScatterMode::Add}, {indices.unsqueeze({-1}), updates}).move_axis(0, axis);
}

}  // namespace ferrule::gradients
