// Views, joins, indexing and reductions, which take any type.
#include <algorithm>

#include "random/generator.h"

namespace ferrule::testing {
namespace {

using enum DataType;

Term reshaping(Generator& g, Term x) {
  const int64_t rank = std::ssize(x->shape);
  if (rank == 0 || g.chance(6)) return x.unsqueeze({g.between(0, rank)});
  const int64_t axis = g.axis_of(x);
  switch (g.between(0, 4)) {
    case 0: return x.flatten(axis, g.between(axis, rank));
    case 1: return x.unflatten(axis, g.chance() ? Ints{g.between(2, 3), -1} : Ints{-1, g.between(2, 4)});
    case 2: return x.dim(axis) == 1 ? x.squeeze({axis}) : x.then(Identity{});
    case 3: return x.reshape(x.size(axis).concat(0, {x.ints({-1})}));
    default: return activation(g, x.flatten(0, axis + 1)).reshape(g.twin(x).sizes());
  }
}

Term transposition(Generator& g, Term x) {
  Ints order;
  for (int64_t axis = 0; axis < std::ssize(x->shape); ++axis) order.insert(order.begin() + g.between(0, axis), axis);
  return g.chance() ? x.transpose(order) : x.move_axis(g.axis_of(x), g.axis_of(x));
}

/// As in a channel shuffle or a patch embedding.
Term shuffle(Generator& g, Term x) {
  const int64_t axis = g.axis_of(x);
  const Term moved = transposition(g, x.unflatten(axis, {g.least(x, axis) % 2 == 0 ? 2 : 3, -1}));
  const int64_t joined = g.between(0, std::ssize(x->shape) - 1);
  return moved.flatten(joined, joined + 2);
}

Term slicing(Generator& g, Term x) {
  const int64_t axis = g.chance(3) ? x.axis(-1) : g.axis_of(x);
  const int64_t length = g.least(x, axis);
  const int64_t cut = g.between(0, length / 2);
  switch (g.between(0, 4)) {
    case 0: return x.slice(axis, cut, INT64_MAX, g.between(1, 3));
    case 1: return x.slice(axis, -1 - cut, INT64_MIN, -g.between(1, 2));
    case 2: return x.slice(axis, x.ints({0}), (x.size(axis) + 1.0) / 2.0);
    case 3: return x.slice(axis, cut, g.between(cut, length + 1));
    default: return activation(g, x.slice(axis, cut, INT64_MAX)).concat(axis, {x.slice(axis, 0, cut)});
  }
}

Term concatenation(Generator& g, Term x) {
  const int64_t axis = g.chance(3) ? x.axis(-1) : g.axis_of(x);
  Values parts{x};
  for (int64_t count = g.between(1, 3); count > 0; --count) {
    Term part = g.twin(x);
    if (g.chance(3)) part = part.slice(axis, 0, g.between(0, 3));
    if (g.chance(3)) part = activation(g, part);
    parts.insert(parts.begin() + g.between(0, std::ssize(parts)), part);
  }
  return {g.graph, g.graph.add(Concat{axis}, parts)};
}

Term padding(Generator& g, Term x) {
  const Pad op{g.axes_of(x), g.chance() ? PadMode::Constant : g.up_to(PadMode::Wrap)};
  Ints widths(2 * op.axes.size());
  for (int64_t& width : widths) width = g.chance(8) ? -1 : g.between(0, 2);
  if (op.mode != PadMode::Constant || g.chance()) return x.then(op, {x.ints(widths)});
  return x.then(op, {x.ints(widths), g.chance() ? g.constant(x.type(), {}) : g.input(x.type(), {})});
}

Term repetition(Generator& g, Term x) {
  const int64_t axis = g.between(0, std::ssize(x->shape));
  if (g.chance()) x = x.unsqueeze({axis});
  Ints counts(x.rank(), 1);
  counts[x.axis(axis)] = g.between(0, 3) + (g.chance(8) ? 0 : 1);
  return x.dim(axis) == 1 && g.chance() ? x.expand(x.ints(counts)) : x.then(Tile{}, {x.ints(counts)});
}

/// Indices for GatherElements and ScatterElements.
Term element_indices(Generator& g, Term x, int64_t axis) {
  Sizes sizes = g.sizes_of(x);
  sizes[axis] = g.between(1, 3);
  return g.indices(sizes, g.least(x, axis));
}

Term gathering(Generator& g, Term x) {
  const int64_t axis = g.axis_of(x);
  const int64_t length = g.least(x, axis);
  switch (g.between(0, 4)) {
    case 0: return x.then(GatherElements{axis}, {element_indices(g, x, axis)});
    case 1: return x.then(GatherNd{}, {g.indices({g.size(1, 4), axis + 1}, std::min(g.least(x, 0), length))});
    case 2: return x.gather(axis, g.indices({}, length));
    case 3: return x.gather(axis, g.indices({g.size(1, 3), 2}, length));
    default: return x.gather(axis, g.indices({g.size(1, 4)}, length));
  }
}

Term scattering(Generator& g, Term x) {
  require(!is_quantized(x.type()), "it takes plain numbers");
  const ScatterMode mode = g.one_of({ScatterMode::Replace, ScatterMode::Add, ScatterMode::Max});
  if (g.chance()) {
    const int64_t axis = g.axis_of(x);
    const Term indices = element_indices(g, x, axis);
    return x.then(ScatterElements{axis, mode}, {indices, g.input(x.type(), g.sizes_of(indices))});
  }
  const int64_t first = g.between(0, g.least(x, 0) - 1);
  const Term indices =
      g.chance() ? g.indices({g.between(1, 3), 1}, g.least(x, 0)) : x.ints({first, first + 1}).unsqueeze({1});
  return x.then(ScatterNd{mode}, {indices, g.twin(x.then(GatherNd{}, {indices}))});
}

Term reduction(Generator& g, Term x) {
  const Reduce op{g.up_to(is_real(x.type()) ? ReduceKind::LogSumExp : ReduceKind::Max), g.axes_of(x)};
  // A long product leaves the range of floats on its way, in an order that is not specified.
  if (op.kind == ReduceKind::Product) return g.apply(Reduce{op.kind, {0}}, {x.slice(0, 0, 6)});
  const Term y = g.apply(op, {x});
  return g.chance(3) ? y.squeeze(op.axes) : g.chance() ? y : g.apply(Binary{BinaryKind::Sub}, {x, y});
}

Term accumulation(Generator& g, Term x) { return g.apply(CumSum{g.axis_of(x), g.chance(), g.chance()}, {x}); }

Term ranking(Generator& g, Term x) {
  const int64_t axis = g.axis_of(x);
  if (g.chance()) return x.then(ArgReduce{axis, g.chance(), g.chance()});
  return x.then(TopK{axis, g.chance()}, {x.ints({g.between(1, g.least(x, axis))})}).sibling(g.between(0, 1));
}

/// A size that depends on the elements, which ends a stage of the program.
Term filtering(Generator& g, Term x) {
  const Term flat = x.reshape({-1});
  const bool distinct = g.chance(3);
  const Term found =
      distinct ? flat.then(Unique{g.chance()}) : flat.binary(BinaryKind::Less, g.twin(flat)).then(NonZero{});
  return flat.gather(0, found.slice(0, x.ints({0}), found.sibling(distinct ? 3 : 1)));
}

Term positions(Generator& g, Term x) {
  const int64_t axis = g.axis_of(x);
  x = g.floats(x);
  return x + x.size(axis).range().cast(x.type()).with_trailing_axes(x.rank() - axis) * 0.25;
}

}  // namespace

Motifs movement_motifs() {
  return {{reshaping, 7},    {transposition, 6}, {shuffle, 3},   {slicing, 6},    {concatenation, 6},
          {padding, 3},      {repetition, 2},    {gathering, 3}, {scattering, 2}, {reduction, 5},
          {accumulation, 1}, {ranking, 3},       {filtering, 1}, {positions, 1}};
}

}  // namespace ferrule::testing
