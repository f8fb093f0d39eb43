// Norms, attention and recurrent cells: as operators, and spelled out for the passes to recognise.
#include <cmath>

#include "random/generator.h"

namespace ferrule::testing {
namespace {

using enum DataType;
using enum UnaryKind;

Term softmax(Generator& g, Term x) {
  if (!is_real(x.type())) x = g.floats(x);
  const int64_t axis = g.chance() ? x.axis(-1) : g.axis_of(x);
  if (is_quantized(x.type()) || !g.chance(3))
    return g.apply(Softmax{axis, g.chance(3), g.one_of({1.0F, 1.0F, 2.5F})}, {x});
  const Term powers = (x - x.reduce(ReduceKind::Max, {axis})).unary(Exp);
  return powers / powers.reduce(ReduceKind::Sum, {axis});
}

Term norm(Generator& g, Term x) {
  if (!is_real(x.type()) || g.chance()) x = g.floats(x);
  const Normalize op{g.chance() ? Ints{x.axis(-1)} : g.axes_of(x), g.one_of({1e-5F, 1e-2F}), !g.chance(3)};
  const auto parameter = [&] {
    const int64_t axis = g.chance() ? op.axes.back() : g.axis_of(x);
    Shape shape(x.rank() - axis, 1);
    shape[0] = x.dim(axis).known() ? x.dim(axis).number() : 1;
    return g.chance(3) ? Term() : g.chance(4) ? g.partner(x) : g.constant(x.type(), shape);
  };
  const Term scale = parameter();
  const Term bias = parameter();
  if (is_quantized(x.type()) || g.chance()) return g.apply(op, {x, scale, bias});

  const Term centred = op.center ? x - x.reduce(ReduceKind::Mean, op.axes) : x;
  const Term squares = g.chance() ? centred * centred : centred.binary(BinaryKind::Pow, 2);
  const Term variance = squares.reduce(ReduceKind::Mean, op.axes) + op.epsilon;
  if (op.center && scale && bias && g.is_finite(scale) && g.chance()) {
    // As TensorFlow spells it.
    const Term factor = variance.unary(Rsqrt) * scale;
    return x * factor + (bias - x.reduce(ReduceKind::Mean, op.axes) * factor);
  }
  Term y = g.chance() ? centred / variance.unary(Sqrt) : centred * variance.unary(Rsqrt);
  if (scale) y = y * scale;
  return bias ? y + bias : y;
}

/// [batch, heads, positions, depth]
Term heads_of(Generator& g, Term x) {
  x = g.floats(x);
  const bool splits = x.rank() == 3 && x.dim(-1).known() && x.dim(-1).number() % 2 == 0;
  return splits ? x.unflatten(-1, {2, -1}).transpose({0, 2, 1, 3}) : x.with_rank(4);
}

Term rotation(Generator& g, Term x) {
  x = heads_of(g, x);
  const int64_t pairs = x.dim(-1).number() / 2;
  const Term angles = g.input(x.type(), {g.sizes_of(x)[2], pairs}, 3);
  if (g.chance()) return x.then(Rotary{g.chance()}, {angles.unary(Cos), angles.unary(Sin)});
  if (g.chance(3)) {
    const Term even = x.slice(-1, 0, 2 * pairs, 2);
    const Term odd = x.slice(-1, 1, 2 * pairs, 2);
    const Term second = (even * angles.unary(Sin) + odd * angles.unary(Cos)).unsqueeze({-1});
    return (even * angles.unary(Cos) - odd * angles.unary(Sin)).unsqueeze({-1}).concat(-1, {second}).flatten(3, 5);
  }
  const Term both = angles.concat(1, {angles});
  const Term swapped = x.slice(-1, pairs, 2 * pairs).unary(Neg).concat(-1, {x.slice(-1, 0, pairs)});
  return x * both.unary(Cos) + swapped * both.unary(Sin);
}

/// Which keys each query sees: those up to itself, or any.
Term visibility(Generator& g, const Size& queries, const Size& keys) {
  if (!queries.dim.known() || !keys.dim.known() || g.chance()) return g.input(Bool, {g.chance() ? queries : 1, keys});
  const int64_t count = keys.runs[0];
  Ints seen(queries.runs[0] * count);
  for (int64_t i = 0; i < std::ssize(seen); ++i) seen[i] = i % count <= i / count + count - queries.runs[0];
  return g.constant(tensor_of_integers(Bool, {queries.runs[0], count}, seen));
}

Term attention(Generator& g, Term x) {
  const Term q = heads_of(g, x);
  require(q.rank() == 4, "it has too many axes");
  Sizes sizes = g.sizes_of(q);
  const Size queries = sizes[2];
  const int64_t heads = q.dim(1).number();
  const int64_t sharing = heads % 2 == 0 && g.chance() ? 2 : 1;
  sizes[1] = heads / sharing;
  sizes[2] = g.size(1, g.style.large ? 40 : 9);
  const bool is_self = sharing == 1 && g.chance();
  if (!is_self && g.chance(4)) sizes[0] = 1;  // One cache serves the whole batch.
  Term k = is_self ? g.twin(q) : g.input(q.type(), sizes);
  if (g.chance(3)) sizes[3] = g.width();
  Term v = is_self ? g.twin(q) : g.input(q.type(), sizes);
  if (g.chance(4)) {
    k = g.twin(k).concat(2, {k});
    v = g.twin(v).concat(2, {v});
  }
  const Size keys = g.sizes_of(k)[2];
  const bool masks = !g.chance(3);
  const float scale = g.real(0.1, 1);
  const Term hidden = q.scalar(g.one_of<double>({-HUGE_VAL, q.type() == Float32 ? -1e31 : -6e4, -1e4}));
  const auto addend = [&] {
    return !g.style.non_finite && g.chance(3) ? g.input(q.type(), {queries, g.chance(4) ? 1 : keys})
                                              : visibility(g, queries, keys).select(q.scalar(0), hidden);
  };
  if (g.chance()) {
    const Attention op{scale, masks && g.chance(), g.is_finite(v) && g.chance()};
    const Term bias = masks && g.chance() ? addend() : Term();
    return q.then(op, {k, v, bias, masks && g.chance() ? visibility(g, queries, keys) : Term()});
  }

  const auto repeated = [&](Term y) {
    return sharing == 1 ? y : y.unsqueeze({2}).expand(y.ints({1, 1, sharing, 1, 1})).flatten(1, 3);
  };
  const Term columns = repeated(k).move_axis(-1, -2);
  Term scores = g.chance() ? q.matmul(columns) * scale : (q * scale).matmul(columns);
  // Spelled out, a weight of 0 makes NaN of a hidden value that is not finite, and so does adding a causal mask to such
  // a score. A mask selects (docs/passes.md), so there the engine gives the number.
  for (int64_t count = masks && g.is_finite(v) ? g.one_of({1, 1, 2}) : 0; count > 0; --count) {
    const bool adds = g.is_finite(q) && g.is_finite(k) && g.chance();
    scores = adds ? scores + addend() : visibility(g, queries, keys).select(scores, hidden);
  }
  Term weights = scores.then(Softmax{3});
  if (masks && g.chance(4)) weights = weights.unary(IsNan).select(q.scalar(0), weights);
  return weights.matmul(repeated(v));
}

Term recurrence(Generator& g, Term x) {
  require(x.rank() == 3, "it is no sequence");
  x = x.cast(Float32).slice(0, 0, 5);
  const int64_t units = g.width();
  const int64_t gates = g.one_of({1, 3, 4});
  const int64_t depth = x.dim(-1).number();
  const Term inputs = x.matmul(g.constant(Float32, {depth, gates * units}, 1 / std::sqrt(depth + 1)));
  const Term weights = g.constant(Float32, {units, gates * units}, 1 / static_cast<double>(units));
  const Term initial = g.chance() ? g.input(Float32, {g.sizes_of(x)[1], units}) : Term();
  const Op op = gates == 1 ? Op(Rnn{g.chance()}) : gates == 3 ? Op(Gru{g.chance(), g.chance()}) : Op(Lstm{g.chance()});
  return inputs.then(op, {weights, initial}).sibling(g.between(0, gates == 4 ? 2 : 1));
}

Term spectrum(Generator& g, Term x) {
  const int64_t axis = g.axis_of(x);
  return x.cast(Float32).unsqueeze({-1}).then(Dft{axis, false, g.chance()}, {x.ints({g.between(1, 20)})});
}

}  // namespace

Motifs sequence_motifs() {
  return {{softmax, 3}, {norm, 5}, {rotation, 2}, {attention, 6}, {recurrence, 4}, {spectrum, 1}};
}

}  // namespace ferrule::testing
