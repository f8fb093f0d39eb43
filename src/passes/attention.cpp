#include "ferrule/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "ferrule/ops/matmul.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/reshaping.h"
#include "ops/compose.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

using enum BinaryKind;

/// Scales, masks and reshapes between the product and the softmax. The limit keeps a sweep linear.
constexpr int kMaxScoreSteps = 8;
/// Adding a number below this gives that number, whatever the score.
constexpr double kSwampsScores = -1e30;
/// A score that is replaced by a number below this gets no weight, provided that another key is visible.
constexpr double kHidesScores = -1e4;

/// What the model does to the scores to hide keys or to favour some.
struct Mask {
  /// Floats to add, or a condition.
  Value* source;
  /// For a condition: the value of hidden scores, and the case that hides them.
  double fill = 0;
  bool hides_if = false;
  /// By which the scores are multiplied afterwards.
  double scale = 1;
  bool is_condition() const { return source->type == DataType::Bool; }
};

/// The input of a softmax, as `scale * product + masks`.
struct Scores {
  const Node* product = nullptr;
  double scale = 1;
  std::vector<Mask> masks;
  bool takes_more_masks = true;
  /// Where the product joins the batch and the heads into one axis, and the masks do not: the number of heads.
  int64_t joined_heads = 0;
};

bool is_float_product(const Value* value) {
  if (!produced_by<MatMul>(value) || value->producer->inputs.size() != 2 || !is_all_float32(*value->producer))
    return false;
  return !is_constant(operand(value, 1)) && operand(value, 0)->rank() == operand(value, 1)->rank();
}

bool leaves_every_query_a_key(const Mask& mask) {
  if (!mask.source->data || mask.source->rank() == 0 || mask.source->data.size() == 0) return false;
  const Tensor stored = without_repeats(mask.source->data);
  const Ints flags = integers(stored);
  const int64_t keys = stored.shape().back();
  for (auto row = flags.begin(); row != flags.end(); row += keys) {
    if (std::count(row, row + keys, mask.hides_if) == keys) return false;
  }
  return true;
}

/// The number of heads, if one shape is [batch, heads, queries, keys] and the other joins its first two axes.
std::optional<int64_t> heads_between(const Dims& a, const Dims& b) {
  const auto& [joined, split] = a.size() == 3 ? std::tie(a, b) : std::tie(b, a);
  if (joined.size() != 3 || split.size() != 4 || !split[1].known()) return std::nullopt;
  return joined == Dims{split[0] * split[1], split[2], split[3]} ? std::optional(split[1].number()) : std::nullopt;
}

std::optional<Scores> match_scores(Value* value, Scores later, int steps);

std::optional<Scores> match_masked(Value* scores, Mask mask, Scores later, int steps) {
  if (!later.takes_more_masks || !fits_into(mask.source->shape, scores->shape)) return std::nullopt;
  if (mask.is_condition() && !(mask.fill * later.scale <= kSwampsScores)) {
    // Where a query sees no key, the fill's size decides the weights. Another mask might hide the keys that are left.
    if (!later.masks.empty() || !(mask.fill * later.scale <= kHidesScores) || !leaves_every_query_a_key(mask))
      return std::nullopt;
    mask.fill = -kInfinity;
    later.takes_more_masks = false;
  }
  mask.scale = later.scale;
  later.masks.push_back(mask);
  return match_scores(scores, std::move(later), steps);
}

/// Follows `value` back to the product. `later` holds what is done to it on its way to the softmax.
std::optional<Scores> match_scores(Value* value, Scores later, int steps) {
  if (steps-- == 0 || !is_read_once(value) || !value->producer || value->type != DataType::Float32) return std::nullopt;
  if (is_float_product(value)) {
    later.product = value->producer;
    return later;
  }
  if (const auto step = affine_step(value); step && step->offset == 0 && step->scale > 0) {
    later.scale *= step->scale;
    return match_scores(step->x, std::move(later), steps);
  }
  if (is_reshaped(value)) {
    Value* source = before_reshapes(value);
    const std::optional<int64_t> heads = heads_between(source->shape, value->shape);
    if (!heads || (later.joined_heads != 0 && later.joined_heads != *heads)) return std::nullopt;
    later.joined_heads = *heads;
    return match_scores(source, std::move(later), steps);
  }
  for (const auto [scores, addend] : operand_orders(value, Add)) {
    if (addend->type != DataType::Float32) continue;
    if (auto found = match_masked(scores, {addend}, later, steps)) return found;
  }
  if (!produced_by<Select>(value)) return std::nullopt;
  const bool hides_if = uniform_value(operand(value, 1)).has_value();
  Value* scores = operand(value, hides_if ? 2 : 1);
  const Value* fill = operand(value, hides_if ? 1 : 2);
  if (!uniform_value(fill) || !fits_into(fill->shape, scores->shape)) return std::nullopt;
  return match_masked(scores, {operand(value), *uniform_value(fill), hides_if}, std::move(later), steps);
}

/// Whether `mask` is a constant that hides exactly the keys after each query.
bool is_causal(const Mask& mask, Dim queries, Dim keys) {
  if (!mask.source->data || mask.source->rank() < 2) return false;
  const Tensor stored = without_repeats(mask.source->data);
  if (keys != stored.shape().back() || queries != stored.shape()[stored.rank() - 2]) return false;
  const int64_t length = keys.number();
  const int64_t past = length - queries.number();
  if (past < 0) return false;
  const Reals values = reals(stored);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const double added = !mask.is_condition() ? values[i] : (values[i] != 0) == mask.hides_if ? mask.fill : 0;
    if (i % length > i / length % queries.number() + past ? !(added * mask.scale <= kSwampsScores) : added != 0)
      return false;
  }
  return true;
}

Value* summed_masks(Graph& graph, const std::vector<Mask>& masks) {
  Value* sum = nullptr;
  for (const Mask& mask : masks) {
    Value* term = mask.source;
    if (mask.is_condition()) {
      Value* hidden = scalar(graph, DataType::Float32, mask.fill);
      Value* visible = scalar(graph, DataType::Float32, 0);
      term = graph.add(Select{}, {term, mask.hides_if ? hidden : visible, mask.hides_if ? visible : hidden});
    }
    if (mask.scale != 1) term = binary(graph, Mul, term, mask.scale);
    sum = sum ? binary(graph, Add, sum, term) : term;
  }
  return sum;
}

/// Whether the batch axes of the operands agree without broadcasting, apart from one head that all the queries share.
bool have_same_batch(const Dims& q, const Dims& k, const Dims& v) {
  const auto agree = [](Dim a, Dim b) { return (a == 1) == (b == 1); };
  for (size_t axis = 0; axis + 2 < q.size(); ++axis) {
    const bool is_shared_head = axis == 1 && k[axis] == 1;
    if (!agree(k[axis], v[axis]) || !(agree(q[axis], k[axis]) || is_shared_head)) return false;
  }
  return true;
}

/// The softmax behind PyTorch's "zero where it is NaN"; null if `value` is not that.
Value* before_clearing_nans(const Value* value) {
  if (!produced_by<Select>(value) || !is_unary(operand(value), UnaryKind::IsNan)) return nullptr;
  Value* weights = operand(value, 2);
  const bool clears = operand(operand(value)) == weights && uniform_value(operand(value, 1)) == 0.0;
  return clears && weights->uses.size() == 2 && weights->shape == value->shape ? weights : nullptr;
}

}  // namespace

Value* recognize_attention(Graph& graph, Node& node) {
  const size_t rank = node.output()->rank();
  if (!is_float_product(node.output()) || rank > 4 || !is_read_once(node.input(0))) return nullptr;
  const Value* cleared = before_clearing_nans(node.input(0));
  const Value* weights = cleared ? cleared : node.input(0);
  const auto* softmax = produced_by<Softmax>(weights);
  if (!softmax || softmax->log || softmax->beta <= 0 || softmax->axis + 1 != std::ssize(weights->shape)) return nullptr;
  std::optional<Scores> scores = match_scores(operand(weights), {.scale = softmax->beta}, kMaxScoreSteps);
  if (!scores || scores->product->output()->rank() != rank) return nullptr;

  const Affine queries = scaled_source(scores->product->input(0));
  const Affine keys = scaled_source(scores->product->input(1));
  if (!have_same_batch(queries.x->shape, keys.x->shape, node.input(1)->shape)) return nullptr;
  const int64_t heads = rank == 3 ? scores->joined_heads : 0;
  const auto spans_joined_axis = [](const Mask& mask) {
    return mask.source->rank() == 3 && mask.source->shape[0] != 1;
  };
  if (scores->joined_heads != 0 && std::ranges::any_of(scores->masks, spans_joined_axis)) return nullptr;

  // Fewer axes become a batch of one, whose heads they are; that keeps the masks' axes lined up.
  const auto with_heads = [&](Value* x) {
    return heads ? graph.add(Unflatten{0, {-1, heads}}, {x}) : with_rank(graph, x, 4);
  };
  Value* q = with_heads(queries.x);
  const Affine untransposed = scaled_source(permute(graph, keys.x, move_axis(rank, -1, -2)));
  Value* k = with_heads(untransposed.x);
  Value* v = with_heads(node.input(1));

  const bool causal = scores->masks.size() == 1 && is_causal(scores->masks[0], q->shape[2], k->shape[2]);
  const Attention op{static_cast<float>(scores->scale * queries.scale * keys.scale * untransposed.scale), causal,
                     cleared != nullptr};
  Value* y = graph.add(op, {q, k, v, causal ? nullptr : summed_masks(graph, scores->masks)});
  return heads ? graph.add(Flatten{0, 2}, {y}) : squeeze(graph, y, iota(0, static_cast<int64_t>(4 - rank)));
}

}  // namespace ferrule::passes
