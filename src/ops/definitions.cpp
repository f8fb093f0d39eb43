#include "ops/definitions.h"

#include <cmath>

#include "graph/evaluate.h"
#include "ops/convolution.h"
#include "tensor/elements.h"

namespace ferrule {
namespace {

using enum Attention::Input;

/// A matrix product for each head, where consecutive heads of `a` may share one of `b`.
Term grouped_product(Term a, Term b) {
  const bool shares = a.dim(1) != b.dim(1) && a.dim(1) != 1 && b.dim(1) != 1 && b.dim(1).known();
  if (!shares) return a.matmul(b);
  return a.unflatten(1, {b.dim(1).number(), -1}).matmul(b.unsqueeze({2})).flatten(1, 3);
}

Term both(Term a, Term b) { return a ? a.binary(BinaryKind::And, b) : b; }

}  // namespace

Term AttentionSteps::products() const {
  return grouped_product(inputs[kQueries], inputs[kKeys].move_axis(-1, -2)) * op.scale;
}

Term AttentionSteps::capped_products() const {
  return op.softcap == 0 ? products() : (products() / op.softcap).unary(UnaryKind::Tanh) * op.softcap;
}

Term AttentionSteps::scores() const {
  const Term keys = inputs[kValues].size(2);
  const Term lengths = inputs[kLengths] ? inputs[kLengths].with_trailing_axes(4) : keys;
  Term visible = inputs[kVisible];
  if (op.is_banded()) {
    const Term queries = inputs[kQueries].size(2);
    const Term first = inputs[kPositions] ? inputs[kPositions].with_trailing_axes(4) : lengths - queries;
    const Term ahead = keys.range() - (queries.range().unsqueeze({1}) + first);
    if (op.look_ahead() >= 0)
      visible = both(visible, ahead.binary(BinaryKind::LessEqual, keys.ints({op.look_ahead()})));
    if (op.left_window >= 0) visible = both(visible, keys.ints({-op.left_window}).binary(BinaryKind::LessEqual, ahead));
  }
  Term scores = capped_products();
  const bool hides_for_good = std::isinf(op.hidden_score);
  if (visible && !hides_for_good) scores = visible.select(scores, scores.scalar(op.hidden_score));
  if (inputs[kBias]) scores = scores + inputs[kBias];
  Term counted = hides_for_good ? visible : Term();
  if (inputs[kLengths]) counted = both(counted, keys.range().binary(BinaryKind::Less, lengths));
  return counted ? counted.select(scores, scores.scalar(-HUGE_VAL)) : scores;
}

Term AttentionSteps::weights() const {
  Term all = scores();
  const Term zero = all.scalar(0);
  if (const Term sinks = inputs[kSinks]) {
    all = all.concat(3, {sinks.with_trailing_axes(3).expand(all.sizes(0, 3).concat(0, {all.ints({1})}))});
  }
  Term weights;
  if (op.zero_masked_rows) {
    // The softmax never sees such a row, so no NaN arises.
    const Term sees_none = all.reduce(ReduceKind::Max, {3}).binary(BinaryKind::Equal, -HUGE_VAL);
    weights = sees_none.select(zero, sees_none.select(zero, all).then(Softmax{3}));
  } else {
    weights = all.then(Softmax{3});
  }
  if (op.zero_nan_weights) weights = weights.unary(UnaryKind::IsNan).select(zero, weights);
  return inputs[kSinks] ? weights.slice(3, 0, -1) : weights;
}

Term AttentionSteps::weigh(Term weights) const { return grouped_product(weights, inputs[kValues]); }

Term spell_out(const UpdateCache& /*op*/, Term cache, Term update, Term starts, Term room) {
  using enum BinaryKind;
  const Term kept = starts.expand(update.size(0)).unsqueeze({1});
  const Term positions = (room ? room.reshape(Ints{1}).binary(Max, cache.size(2)) : cache.size(2)).range();
  const Term is_new = kept.binary(LessEqual, positions).binary(And, positions.binary(Less, kept + update.size(2)));
  const Term zeros = cache.scalar(0).expand(update.sizes(0, 2).concat(0, {update.ints({1}), update.size(3)}));
  const Term all = cache.concat(2, {zeros, update});
  const Term sources = is_new.select(positions - kept + cache.size(2) + 1.0, positions.binary(Min, cache.size(2)));
  return spell_out(Gather{.axis = 2, .batch_axes = 1}, all, sources);
}

Term spell_out(const Rotary& op, Term x, Term cos, Term sin) {
  const int64_t pairs = cos.dim(-1).number();
  const Term a = op.interleaved ? x.slice(-1, 0, 2 * pairs, 2) : x.slice(-1, 0, pairs);
  const Term b = op.interleaved ? x.slice(-1, 1, 2 * pairs, 2) : x.slice(-1, pairs, 2 * pairs);
  const int64_t last = x.axis(-1);
  const int64_t partners = op.interleaved ? last + 1 : last;
  const Term first = (a * cos - b * sin).unsqueeze({partners});
  const Term second = (a * sin + b * cos).unsqueeze({partners});
  const Term rotated = first.concat(partners, {second}).flatten(last, last + 2);
  return x.dim(-1) == 2 * pairs ? rotated : rotated.concat(-1, {x.slice(-1, 2 * pairs, INT64_MAX)});
}

Term spell_out(const Gather& op, Term x, Term indices) {
  const Term rows = x.move_axis(op.axis, op.batch_axes).then(GatherNd{op.batch_axes}, {indices.unsqueeze({-1})});
  return rows.transpose(move_axes(rows.rank(), op.batch_axes, std::ssize(indices->shape) - op.batch_axes, op.axis));
}

Standardized::Standardized(const Normalize& op, Term x) {
  if (op.center) x = x - x.reduce(ReduceKind::Mean, op.axes);
  inverse_deviation = ((x * x).reduce(ReduceKind::Mean, op.axes) + op.epsilon).unary(UnaryKind::Rsqrt);
  values = x * inverse_deviation;
}

Ints padded_positions(const Pad& op, size_t index, Term x, Term widths) {
  const Ints all = integers(require_constant(widths, "the widths"));
  const int64_t size = x.dim(op.axes[index]).number();
  const int64_t before = all[index];
  const int64_t after = all[op.axes.size() + index];
  Ints positions = iota(0, before + size + after);
  for (int64_t& position : positions) position = op.source(position, size, before, after);
  return positions;
}

WindowAxes transposed_axes(const Node& node) {
  const ConvTranspose& op = *node.as<ConvTranspose>();
  WindowAxes axes;
  for (size_t a = 0; a + 2 < node.output()->rank(); ++a) {
    const int64_t kernel = node.input(1)->shape[a + 1].number();
    Dim input = node.input(0)->shape[a + 1];
    Dim output = node.output()->shape[a + 1];
    if (!input.known() && !node.input(ConvTranspose::kOutputSizes)) {
      // The output is a stride longer for each further input, so any size gives the same padding.
      output = output - input * op.window.stride(a) + op.window.stride(a);
      input = 1;
    }
    axes.push_back(op.along(a, input.number(), kernel, output.number()));
  }
  return axes;
}

Ints move_axes(size_t rank, int64_t first, int64_t count, int64_t to) {
  Ints order = iota(0, static_cast<int64_t>(rank));
  const Ints moved = iota(first, first + count);
  order.erase(order.begin() + first, order.begin() + first + count);
  order.insert(order.begin() + to, moved.begin(), moved.end());
  return order;
}

}  // namespace ferrule
