#include "ops/term.h"

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "ops/compose.h"

namespace ferrule {

Term Term::scalar(double number) const { return {*graph_, ferrule::scalar(*graph_, type(), number)}; }

Term Term::ints(const Ints& numbers) const { return {*graph_, int_vector(*graph_, numbers)}; }

Term Term::then(Op op, Values others) const {
  others.insert(others.begin(), value_);
  return {*graph_, graph_->add(std::move(op), std::move(others))};
}

Term Term::cast(const ElementType& type) const { return {*graph_, ferrule::cast(*graph_, value_, type)}; }

Term Term::reduce(ReduceKind kind, const Ints& axes) const {
  return axes.empty() ? *this : then(Reduce{kind, resolve_axes(axes, rank())});
}

Term Term::matmul(Term other, Value* bias) const { return then(MatMul{}, {other, bias}); }

Term Term::sizes() const { return then(ShapeOf{}); }

Term Term::sizes(int64_t begin, int64_t end) const { return sizes().slice(0, begin, end); }

Term Term::range() const { return scalar(0).then(Range{}, {reshape(Ints{}), scalar(1)}); }

Term Term::reshape(const Ints& shape) const { return {*graph_, ferrule::reshape(*graph_, value_, shape)}; }

Term Term::reshape(Term shape) const { return then(Reshape{}, {shape}); }

Term Term::squeeze(const Ints& axes) const { return {*graph_, ferrule::squeeze(*graph_, value_, axes)}; }

Term Term::unsqueeze(const Ints& axes) const { return {*graph_, ferrule::unsqueeze(*graph_, value_, axes)}; }

Term Term::with_rank(size_t rank) const { return {*graph_, ferrule::with_rank(*graph_, value_, rank)}; }

Term Term::with_trailing_axes(size_t rank) const {
  return rank > this->rank() ? unsqueeze(iota(std::ssize(value_->shape), static_cast<int64_t>(rank))) : *this;
}

Term Term::flatten(int64_t begin, int64_t end) const { return end == begin + 1 ? *this : then(Flatten{begin, end}); }

Term Term::unflatten(int64_t index, const Ints& sizes) const { return then(Unflatten{axis(index), sizes}); }

Term Term::transpose(const Ints& order) const { return {*graph_, ferrule::transpose(*graph_, value_, order)}; }

Term Term::move_axis(int64_t from, int64_t to) const {
  return transpose(ferrule::move_axis(rank(), axis(from), axis(to)));
}

Term Term::slice(int64_t index, int64_t start, int64_t end, int64_t step) const {
  return {*graph_, ferrule::slice(*graph_, value_, index, start, end, step)};
}

Term Term::slice(int64_t index, Term start, Term end) const { return then(Slice{{axis(index)}}, {start, end}); }

Term Term::expand(Term shape) const { return then(Expand{}, {shape}); }

Term Term::gather(int64_t index, Term positions) const { return then(Gather{axis(index)}, {positions}); }

Term Term::concat(int64_t index, const Values& others) const {
  const Concat op{axis(index)};
  return others.empty() ? *this : then(op, others);
}

}  // namespace ferrule
