#pragma once

#include <array>

#include "ferrule/ops/attention.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ops/term.h"
#include "ops/window.h"

// Operators of the IR spelled out in simpler ones, for the gradient rules and for the exporter. The operands are
// floats.
namespace ferrule {

/// An Attention, step by step. Unlike the operator, these let a NaN in a hidden value through.
struct AttentionSteps {
  /// Each [batch, heads, queries, keys].
  Term products() const;
  Term capped_products() const;
  Term scores() const;
  Term weights() const;
  /// The sum of the values with these weights.
  Term weigh(Term weights) const;
  Term result() const { return weigh(weights()); }

  Attention op;
  /// By Attention::Input.
  std::array<Term, Attention::kInputCount> inputs;
};

/// `room` may be null.
Term spell_out(const UpdateCache& op, Term cache, Term update, Term starts, Term room);
Term spell_out(const Rotary& op, Term x, Term cos, Term sin);
/// As a GatherNd, which has batch axes in every format.
Term spell_out(const Gather& op, Term x, Term indices);

/// A norm before its scale and bias.
struct Standardized {
  Standardized(const Normalize& op, Term x);
  Term values;
  Term inverse_deviation;
};

/// The position in the input that each position along `op.axes[index]` of the output reads; -1 for the constant.
Ints padded_positions(const Pad& op, size_t index, Term x, Term widths);

/// For a ConvTranspose node, the window of the convolution that it is the gradient of. Only the padding is true of
/// sizes that are symbols.
WindowAxes transposed_axes(const Node& node);

/// The order that moves `count` axes, from `first` on, to position `to`.
Ints move_axes(size_t rank, int64_t first, int64_t count, int64_t to);

}  // namespace ferrule
