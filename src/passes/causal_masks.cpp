#include "passes/causal_masks.h"

#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "passes/match.h"

namespace ferrule::passes {
namespace {

using enum BinaryKind;

/// Far more nodes than any exporter spends on a mask. The limit keeps a sweep linear.
constexpr int kMaxVisits = 64;

/// Which axes of a value run along the queries and the keys, counted from its last, which is 1. None is 0.
struct Roles {
  size_t query = 2;
  size_t key = 1;
};

/// Integers that are `per_query * query + per_key * key + offset`.
struct Plane {
  int64_t per_query = 0;
  int64_t per_key = 0;
  Dim offset;

  Plane plus(const Plane& other, int64_t sign) const {
    return {per_query + sign * other.per_query, per_key + sign * other.per_key, offset + other.offset * sign};
  }
};

std::optional<CausalMask> constant_mask(const Tensor& constant, Dim queries, Dim keys) {
  const Tensor stored = without_repeats(constant);
  if (stored.rank() < 2 || keys != stored.shape().back() || queries != stored.shape()[stored.rank() - 2]) return {};
  const int64_t length = keys.number();
  const int64_t past = length - queries.number();
  if (past < 0 || queries.number() < 2 || stored.size() == 0) return {};
  const Reals values = reals(stored);
  const CausalMask mask{values[0], values[length - 1]};
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const bool is_after = i % length > i / length % queries.number() + past;
    if (values[i] != (is_after ? mask.after_query : mask.up_to_query)) return {};
  }
  return mask;
}

/// Works out what a mask holds from the nodes that make it, with the sizes as symbols.
class MaskReader {
 public:
  MaskReader(Dim queries, Dim keys) : queries_(queries), keys_(keys) {}

  std::optional<CausalMask> mask_of(const Value* value, Roles roles) {
    if (const auto number = uniform_value(value)) return CausalMask{*number, *number};
    const Node* node = visit(value);
    if (!node) return {};
    if (const auto inner = roles_before_view(*node, roles)) return mask_of(node->input(0), *inner);
    if (kind_of(node->op) != OpKind::Elementwise) return {};
    if (const auto compared = comparison_of(*node, roles)) return compared;

    std::array<CausalMask, 3> operands{};
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      const std::optional<CausalMask> operand = mask_of(node->input(k), roles);
      if (!operand) return {};
      operands.at(k) = *operand;
    }
    const auto side = [&](double CausalMask::*part) {
      return result_of(*node, operands[0].*part, operands[1].*part, operands[2].*part);
    };
    const std::optional<double> up_to_query = side(&CausalMask::up_to_query);
    const std::optional<double> after_query = side(&CausalMask::after_query);
    return up_to_query && after_query ? std::optional(CausalMask{*up_to_query, *after_query}) : std::nullopt;
  }

 private:
  const Node* visit(const Value* value) { return ++visits_ <= kMaxVisits ? value->producer : nullptr; }

  static std::optional<double> result_of(const Node& node, double a, double b, double c) {
    const ElementType& type = node.output()->type;
    if (node.as<Select>()) return a != 0 ? b : c;
    if (node.as<Cast>() && type == DataType::Bool) return a != 0;
    if (node.as<Cast>() && !type.quantization() && (a == 0 || a == 1)) return a;
    if (is_unary(node.output(), UnaryKind::Not) && type == DataType::Bool) return a == 0;
    const auto* op = node.as<Binary>();
    if (op && op->kind == And && type == DataType::Bool) return a != 0 && b != 0;
    if (op && op->kind == Or && type == DataType::Bool) return a != 0 || b != 0;
    if (op && (op->kind == Equal || op->kind == NotEqual)) return (a == b) == (op->kind == Equal);
    if (op && (op->kind == Add || op->kind == Sub || op->kind == Mul) && is_all_float32(node)) {
      return static_cast<float>(op->apply(a, b));
    }
    return {};
  }

  /// The roles in the input of a node that only repeats it, or adds or drops axes of size 1.
  std::optional<Roles> roles_before_view(const Node& node, Roles roles) const {
    const Dims& to = node.output()->shape;
    const auto size = [](const Dims& shape, size_t role) {
      return role == 0 || role > shape.size() ? 1 : shape[shape.size() - role];
    };
    if (node.as<Expand>()) {
      const auto keeps = [&](size_t role, Dim wanted) {
        return size(to, role) == wanted || size(to, role) == size(node.input(0)->shape, role);
      };
      return keeps(roles.query, queries_) && keeps(roles.key, keys_) ? std::optional(roles) : std::nullopt;
    }
    if (!is_reshaped(node.output())) return {};
    const Dims& from = node.input(0)->shape;
    Roles inner{0, 0};
    size_t source = 1;
    for (size_t role = 1; role <= to.size(); ++role) {
      if (size(to, role) == 1) continue;
      while (source <= from.size() && size(from, source) == 1) ++source;
      if (size(from, source) != size(to, role)) return {};
      if (role == roles.query) inner.query = source;
      if (role == roles.key) inner.key = source;
      ++source;
    }
    return inner;
  }

  std::optional<Plane> plane_of(const Value* value, Roles roles) {
    if (value->type != DataType::Int64 && value->type != DataType::Int32) return {};
    if (const auto numbers = small_integers(*value); numbers && numbers->size() == 1)
      return Plane{.offset = numbers->front()};
    const Node* node = visit(value);
    if (!node) return {};
    if (const auto inner = roles_before_view(*node, roles)) return plane_of(node->input(0), *inner);
    if (node->as<Range>()) return plane_of_range(*node, roles);
    if (!is_binary(value, Add) && !is_binary(value, Sub)) return {};
    const std::optional<Plane> a = plane_of(node->input(0), roles);
    const std::optional<Plane> b = plane_of(node->input(1), roles);
    return a && b ? std::optional(a->plus(*b, is_binary(value, Add) ? 1 : -1)) : std::nullopt;
  }

  std::optional<Plane> plane_of_range(const Node& node, Roles roles) const {
    const auto start = small_integers(*node.input(0));
    const auto limit = small_integers(*node.input(1));
    if (!start || !limit || scalar_value(node.input(2)) != 1.0) return {};
    if (roles.query == 1 && start->front() + queries_ == limit->front()) return Plane{1, 0, start->front()};
    if (roles.key == 1 && start->front() + keys_ == limit->front()) return Plane{0, 1, start->front()};
    return {};
  }

  std::optional<CausalMask> comparison_of(const Node& node, Roles roles) {
    const bool is_strict = is_binary(node.output(), Less);
    if (!is_strict && !is_binary(node.output(), LessEqual)) return {};
    const std::optional<Plane> a = plane_of(node.input(0), roles);
    const std::optional<Plane> b = plane_of(node.input(1), roles);
    if (!a || !b) return {};
    // The comparison holds where this is at most 0.
    const Plane excess = a->plus(*b, -1).plus({.offset = is_strict ? 1 : 0}, 1);
    if (excess.per_key != -excess.per_query || std::abs(excess.per_key) != 1) return {};
    const bool holds_up_to_query = excess.per_key == 1;
    const Dim past = holds_up_to_query ? excess.offset * -1 : excess.offset - 1;
    if (past + queries_ != keys_) return {};
    return holds_up_to_query ? CausalMask{1, 0} : CausalMask{0, 1};
  }

  Dim queries_;
  Dim keys_;
  int visits_ = 0;
};

}  // namespace

std::optional<CausalMask> as_causal_mask(const Value* mask, const Dims& scores) {
  if (mask->rank() < 2) return {};
  // A flag cannot stand for a mask that might add to the batch.
  for (size_t back = 3; back <= mask->rank(); ++back) {
    const Dim size = mask->shape[mask->rank() - back];
    if (size != 1 && size != scores[scores.size() - back]) return {};
  }
  const Dim queries = scores[scores.size() - 2];
  if (mask->data) return constant_mask(mask->data, queries, scores.back());
  const std::optional<CausalMask> found = MaskReader(queries, scores.back()).mask_of(mask, {});
  return found && found->up_to_query != found->after_query ? found : std::nullopt;
}

}  // namespace ferrule::passes
