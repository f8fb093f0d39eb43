#include "ferrule/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ferrule/ops/matmul.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/reshaping.h"
#include "ops/compose.h"
#include "ops/reduction.h"
#include "passes/axis_groups.h"
#include "passes/causal_masks.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

using enum BinaryKind;

/// Scales, masks and reshapes between the product and the softmax. The limit keeps a sweep linear.
constexpr int kMaxScoreSteps = 8;
/// Adding a number below this gives that number, whatever the score.
constexpr double kSwampsScores = -1e30;

/// What the model does to the scores to hide keys or to favour some.
struct Mask {
  /// Floats to add, or a condition.
  Value* source;
  /// For a condition: the value of hidden scores, and the case that hides them.
  double fill = 0;
  bool hides_if = false;
  /// By which the scores are multiplied afterwards.
  double scale = 1;
  /// Whether it hides just the keys after each query. Added floats then have their `fill` too.
  bool is_causal = false;

  bool is_condition() const { return source->type == DataType::Bool; }
  float hidden_score() const { return static_cast<float>(fill * scale); }
};

/// The input of a softmax: `scale * product`, masked.
struct Scores {
  const Node* product = nullptr;
  double scale = 1;
  /// From the last to the first.
  std::vector<Mask> masks;
  /// Where the product joins the batch and the heads into one axis, and the masks do not: the number of heads.
  int64_t joined_heads = 0;
  /// A value on the way that may have more readers.
  const Value* guarded = nullptr;
};

bool is_float_product(const Value* value) {
  if (!produced_by<MatMul>(value) || value->producer->inputs.size() != 2 || !is_all_float32(*value->producer))
    return false;
  return !is_constant(operand(value, 1)) && operand(value, 0)->rank() == operand(value, 1)->rank();
}

/// The number of heads, if one shape is [batch, heads, queries, keys] and the other joins its first two axes.
std::optional<int64_t> heads_between(const Dims& a, const Dims& b) {
  const auto& [joined, split] = a.size() == 3 ? std::tie(a, b) : std::tie(b, a);
  if (joined.size() != 3 || split.size() != 4 || !split[1].known()) return std::nullopt;
  return joined == Dims{split[0] * split[1], split[2], split[3]} ? std::optional(split[1].number()) : std::nullopt;
}

std::optional<Scores> match_scores(Value* value, Scores later, int steps);

std::optional<Scores> match_masked(Value* scores, Mask mask, Scores later, int steps) {
  if (!fits_into(mask.source->shape, scores->shape) || !(mask.fill < HUGE_VAL)) return std::nullopt;
  mask.scale = later.scale;
  later.masks.push_back(mask);
  return match_scores(scores, std::move(later), steps);
}

/// Follows `value` back to the product. `later` holds what is done to it on its way to the softmax.
std::optional<Scores> match_scores(Value* value, Scores later, int steps) {
  const bool is_shared = !is_read_once(value) && value != later.guarded;
  if (steps-- == 0 || is_shared || !value->producer || value->type != DataType::Float32) return std::nullopt;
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

void check_for_causality(Mask& mask, const Dims& scores) {
  const std::optional<CausalMask> causal = as_causal_mask(mask.source, scores);
  if (!causal) return;
  if (mask.is_condition()) {
    mask.is_causal = (causal->after_query != 0) == mask.hides_if && (causal->up_to_query != 0) != mask.hides_if;
  } else if (causal->up_to_query == 0 && causal->after_query * mask.scale <= kSwampsScores) {
    mask.is_causal = true;
    mask.fill = causal->after_query;
  }
}

/// Any run of masks as the operator has them: keys are hidden, with one score for all, and then a bias is added.
class MaskJoiner {
 public:
  explicit MaskJoiner(Graph& graph) : graph_(graph) {}

  /// Applies a further mask. False if the operator cannot express that.
  bool add(const Mask& mask) {
    const bool hides_some = causal || visible;
    const bool gives_same_score = !hides_some || hidden_score == mask.hidden_score();
    const bool hides_for_good = mask.hidden_score() == -kInfinity;
    if (mask.is_condition()) {
      if (!gives_same_score) return false;
      // The fill replaces what was added before it.
      if (bias && !hides_for_good)
        bias = graph_.add(Select{}, {shown(mask), bias, scalar(graph_, DataType::Float32, 0)});
    } else if (!mask.is_causal || !gives_same_score || (hides_some && !hides_for_good)) {
      Value* term = mask.scale == 1 ? mask.source : binary(graph_, Mul, mask.source, mask.scale);
      bias = bias ? binary(graph_, Add, bias, term) : term;
      return true;
    }
    hidden_score = mask.hidden_score();
    causal |= mask.is_causal;
    if (!mask.is_causal) visible = visible ? binary(graph_, And, visible, shown(mask)) : shown(mask);
    return true;
  }

  Value* bias = nullptr;
  Value* visible = nullptr;
  bool causal = false;
  float hidden_score = -kInfinity;

 private:
  Value* shown(const Mask& mask) { return mask.hides_if ? unary(graph_, UnaryKind::Not, mask.source) : mask.source; }

  Graph& graph_;
};

/// The softmax behind PyTorch's "zero where it is NaN"; null if `value` is not that.
Value* before_clearing_nans(const Value* value) {
  if (!produced_by<Select>(value) || !is_unary(operand(value), UnaryKind::IsNan)) return nullptr;
  Value* weights = operand(value, 2);
  const bool clears = operand(operand(value)) == weights && uniform_value(operand(value, 1)) == 0.0;
  return clears && weights->uses.size() == 2 && weights->shape == value->shape ? weights : nullptr;
}

/// The softmax behind "zeros for a row that is all minus infinity", as AttentionSteps spells it; else null.
Value* before_zeroing_masked_rows(const Value* value) {
  const auto zeroes_where = [](const Value* x, const Value* condition) {
    return produced_by<Select>(x) && operand(x) == condition && uniform_value(operand(x, 1)) == 0.0 &&
           operand(x, 1)->rank() == 0;
  };
  if (!produced_by<Select>(value) || !zeroes_where(value, operand(value))) return nullptr;
  const Value* sees_none = operand(value);
  Value* weights = operand(value, 2);
  if (!produced_by<Softmax>(weights) || !is_read_once(weights) || !is_read_once(operand(weights)) ||
      !zeroes_where(operand(weights), sees_none) || sees_none->uses.size() != 2)
    return nullptr;
  const Value* scores = operand(operand(weights), 2);
  for (const auto [top, limit] : operand_orders(sees_none, Equal)) {
    const auto* reduce = produced_by<Reduce>(top);
    if (reduce && reduce->kind == ReduceKind::Max && reduce->axes == Ints{std::ssize(scores->shape) - 1} &&
        top->rank() == scores->rank() && operand(top) == scores && uniform_value(limit) == -HUGE_VAL &&
        sees_none->shape == top->shape && scores->uses.size() == 2)
      return weights;
  }
  return nullptr;
}

}  // namespace

Value* recognize_attention(Graph& graph, Node& node) {
  const size_t rank = node.output()->rank();
  if (!is_float_product(node.output()) || rank > 4 || !is_read_once(node.input(0))) return nullptr;
  const Value* cleared = before_clearing_nans(node.input(0));
  const Value* zeroed = cleared ? nullptr : before_zeroing_masked_rows(node.input(0));
  const Value* weights = cleared ? cleared : zeroed ? zeroed : node.input(0);
  const auto* softmax = produced_by<Softmax>(weights);
  if (!softmax || softmax->log || softmax->beta <= 0 || softmax->axis + 1 != std::ssize(weights->shape)) return nullptr;
  Value* all = zeroed ? operand(operand(weights), 2) : operand(weights);
  std::optional<Scores> scores =
      match_scores(all, {.scale = softmax->beta, .guarded = zeroed ? all : nullptr}, kMaxScoreSteps);
  if (!scores || scores->product->output()->rank() != rank) return nullptr;

  const Affine queries = scaled_source(scores->product->input(0));
  const Affine keys = scaled_source(scores->product->input(1));
  const int64_t heads = rank == 3 ? scores->joined_heads : 0;
  const auto spans_joined_axis = [](const Mask& mask) {
    return mask.source->rank() == 3 && mask.source->shape[0] != 1;
  };
  if (scores->joined_heads != 0 && std::ranges::any_of(scores->masks, spans_joined_axis)) return nullptr;
  const auto holds_whole_entries = [&](const Value* x) { return x->shape[0] / heads * heads == x->shape[0]; };
  if (heads && !std::ranges::all_of(std::array{queries.x, keys.x, node.input(1)}, holds_whole_entries)) return nullptr;

  // Fewer axes become a batch of one, whose heads they are; that keeps the masks' axes lined up.
  const auto with_heads = [&](Value* x) {
    return heads ? graph.add(Unflatten{0, {-1, heads}}, {x}) : with_rank(graph, x, 4);
  };
  Value* q = with_heads(queries.x);
  const Affine untransposed = scaled_source(permute(graph, keys.x, move_axis(rank, -1, -2)));
  Value* k = with_heads(untransposed.x);
  Value* v = with_heads(node.input(1));

  const Dims shape{q->shape[0], q->shape[1], q->shape[2], k->shape[2]};
  MaskJoiner masks(graph);
  for (Mask& mask : std::views::reverse(scores->masks)) {
    check_for_causality(mask, shape);
    if (!masks.add(mask)) return nullptr;
  }
  Attention op{.scale = static_cast<float>(scores->scale * queries.scale * keys.scale * untransposed.scale),
               .causal = masks.causal,
               .zero_masked_rows = zeroed != nullptr,
               .hidden_score = masks.hidden_score,
               .zero_nan_weights = cleared != nullptr,
               .broadcasts_queries = true};
  // If every query sees a key, so low a score gets no weight, and the kernel need not visit the hidden ones.
  const Dim past = shape[3] - shape[2];
  if (!masks.visible && !masks.bias && op.hidden_score <= kSwampsScores && past.known() && past.number() >= 0) {
    op.hidden_score = -kInfinity;
  }
  Value* y = graph.add(op, {q, k, v, masks.bias, masks.visible});
  return heads ? graph.add(Flatten{0, 2}, {y}) : squeeze(graph, y, iota(0, static_cast<int64_t>(4 - rank)));
}

}  // namespace ferrule::passes
