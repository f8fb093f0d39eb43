#pragma once

#include "ferrule/ops/elementwise.h"
#include "graph/graph.h"
#include "ops/reduction.h"

namespace ferrule {

/// A value that knows its graph, so that a composition reads like its formula: `x / (x.unary(UnaryKind::Abs) + 1.0)`.
/// Each method adds nodes. Axes may count from the end, and a number is a scalar of the other operand's type.
class Term {
 public:
  /// An optional input that is left out.
  Term() = default;
  Term(Graph& graph, Value* value) : graph_(&graph), value_(value) {}

  operator Value*() const { return value_; }
  Value* operator->() const { return value_; }
  Graph& graph() const { return *graph_; }

  const ElementType& type() const { return value_->type; }
  size_t rank() const { return value_->rank(); }
  /// Resolves an axis, or fails.
  int64_t axis(int64_t axis) const { return resolve_axis(axis, rank()); }
  Dim dim(int64_t index) const { return value_->shape[axis(index)]; }

  /// Constants in the same graph: a scalar of this type, and an int64 vector.
  Term scalar(double number) const;
  Term ints(const Ints& numbers) const;

  /// The first output of `op`, whose inputs are this and then `others`.
  Term then(Op op, Values others = {}) const;
  /// The node that makes this value has several outputs: another of them.
  Term sibling(size_t index) const { return {*graph_, value_->producer->output(index)}; }

  Term unary(UnaryKind kind) const { return then(Unary{kind}); }
  Term binary(BinaryKind kind, Term other) const { return then(Binary{kind}, {other}); }
  Term binary(BinaryKind kind, double other) const { return binary(kind, scalar(other)); }
  /// Of a condition.
  Term select(Term where_true, Term where_false) const { return then(Select{}, {where_true, where_false}); }
  Term cast(const ElementType& type) const;
  /// Keeps the reduced axes, with size 1.
  Term reduce(ReduceKind kind, const Ints& axes) const;
  Term matmul(Term other, Value* bias = nullptr) const;

  /// The sizes of all axes, of axes [begin, end), or of one: each an int64 vector.
  Term sizes() const;
  Term sizes(int64_t begin, int64_t end) const;
  Term size(int64_t index) const { return sizes(axis(index), axis(index) + 1); }
  /// Of a single integer `n`: 0, 1, ..., n - 1.
  Term range() const;

  Term reshape(const Ints& shape) const;
  Term reshape(Term shape) const;
  Term squeeze(const Ints& axes) const;
  Term unsqueeze(const Ints& axes) const;
  /// Adds axes of size 1, up to `rank`: at the front, or at the back.
  Term with_rank(size_t rank) const;
  Term with_trailing_axes(size_t rank) const;
  /// Joins axes [begin, end).
  Term flatten(int64_t begin, int64_t end) const;
  Term unflatten(int64_t index, const Ints& sizes) const;

  Term transpose(const Ints& order) const;
  Term move_axis(int64_t from, int64_t to) const;
  /// Between ONNX's [batch, channels, spatial...] and the IR's [batch, spatial..., channels].
  Term channels_last() const { return move_axis(1, -1); }
  Term channels_first() const { return move_axis(-1, 1); }
  Term slice(int64_t index, int64_t start, int64_t end, int64_t step = 1) const;
  /// The bounds are vectors of one integer.
  Term slice(int64_t index, Term start, Term end) const;
  Term expand(Term shape) const;
  Term gather(int64_t index, Term positions) const;
  /// This and then `others`, along an axis.
  Term concat(int64_t index, const Values& others) const;

 private:
  Graph* graph_ = nullptr;
  Value* value_ = nullptr;
};

inline Term operator+(Term a, Term b) { return a.binary(BinaryKind::Add, b); }
inline Term operator-(Term a, Term b) { return a.binary(BinaryKind::Sub, b); }
inline Term operator*(Term a, Term b) { return a.binary(BinaryKind::Mul, b); }
inline Term operator/(Term a, Term b) { return a.binary(BinaryKind::Div, b); }
// A neutral number adds no node.
inline Term operator+(Term a, double b) { return b == 0 ? a : a + a.scalar(b); }
inline Term operator-(Term a, double b) { return b == 0 ? a : a - a.scalar(b); }
inline Term operator*(Term a, double b) { return b == 1 ? a : a * a.scalar(b); }
inline Term operator/(Term a, double b) { return b == 1 ? a : a / a.scalar(b); }

}  // namespace ferrule
