#include "formats/definitions.h"

#include <cmath>

#include "graph/evaluate.h"
#include "ops/convolution.h"
#include "tensor/elements.h"

namespace ferrule {

Term spell_out(const Attention& op, Term queries, Term keys, Term values, Term mask) {
  const auto for_each_head = [&](Term shared) {
    if (shared.dim(1) == queries.dim(1)) return shared;
    const int64_t sharing = queries.dim(1).number() / shared.dim(1).number();
    return shared.unsqueeze({2}).expand(shared.ints({sharing, 1, 1})).flatten(1, 3);
  };
  Term scores = queries.matmul(for_each_head(keys).move_axis(-1, -2)) * op.scale;
  if (mask) scores = scores + mask;
  if (op.causal) {
    const Term last_seen = queries.size(2).range() + (keys.size(2) - queries.size(2));
    scores = last_seen.unsqueeze({1})
                 .binary(BinaryKind::Less, keys.size(2).range())
                 .select(scores.scalar(-HUGE_VAL), scores);
  }
  if (!op.zero_masked_rows) return scores.then(Softmax{3}).matmul(for_each_head(values));

  const Term sees_none = scores.reduce(ReduceKind::Max, {3}).binary(BinaryKind::Equal, -HUGE_VAL);
  const Term zero = scores.scalar(0);
  return sees_none.select(zero, sees_none.select(zero, scores).then(Softmax{3}).matmul(for_each_head(values)));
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
