#pragma once

#include <optional>

#include "ferrule/ops/elementwise.h"
#include "graph/graph.h"
#include "tensor/elements.h"
#include "tensor/types.h"

// The questions that rewrites ask of values.
namespace ferrule::passes {

/// Input `index` of the node that makes `value`.
inline Value* operand(const Value* value, size_t index = 0) { return value->producer->input(index); }
inline bool is_read_once(const Value* value) { return value->sole_reader() != nullptr; }

bool is_unary(const Value* value, UnaryKind kind);
bool is_relu(const Value* value);
bool is_binary(const Value* value, BinaryKind kind);
/// Whether a node that keeps the type, the elements and their order makes `value`.
bool is_reshaped(const Value* value);
/// Whether the first output of `node` has the type of its first input, and that type holds for any view.
bool keeps_type(const Node& node);
/// Whether the node's inputs and outputs are all plain float32. Rewrites that reorder arithmetic ask for that.
bool is_all_float32(const Node& node);

/// Whether the node is a convolution or a matrix product.
bool is_product(const Node& node);
/// Whether the node transposes, reshapes or slices.
bool is_plain_view(const Node& node);

struct Operands {
  Value* first;
  Value* second;
};
/// The operands in both orders, if a `kind` node makes `value`; else nothing.
std::vector<Operands> operand_orders(const Value* value, BinaryKind kind);
/// Whether broadcasting `from` leaves `to` as it is. Where both have symbols, that of `to` is taken to be the larger.
bool fits_into(const Dims& from, const Dims& to);

/// What `value` is a float32 copy of, if that is a 16-bit float or a quantised tensor; else null.
Value* widened_from(const Value* value);
/// Whether `value` is a constant, or one that is widened to float32. `fold` gives the elements of either.
bool is_constant(const Value* value);
/// A constant less the repetitions that broadcasting has added: what is in memory.
Tensor without_repeats(Tensor constant);
/// The real value of a constant that has one element, or one that is broadcast.
std::optional<double> uniform_value(const Value* value);
/// The same, if every axis has size 1.
std::optional<double> scalar_value(const Value* value);
/// The elements of a constant that has one for each index of the last axis of `x`, or one for all, and that does not
/// change the shape of `x` when they are broadcast together.
std::optional<Reals> per_channel_values(Value* constant, const Value* x);

/// Whether `number` is `ideal` as an exporter writes it: to six digits, or as a float16 or the reciprocal of one.
bool is_about(double number, double ideal);

/// `scale * x + offset`.
struct Affine {
  Value* x;
  double scale = 1;
  double offset = 0;
};
/// How one float32 node makes `value` from a tensor of the same shape and a finite scalar, if one does.
std::optional<Affine> affine_step(const Value* value);
/// The same for a run of such nodes, which may be empty. Only `value` itself may have several readers.
Affine affine_source(Value* value);
/// The same for a run that only scales.
Affine scaled_source(Value* value);

}  // namespace ferrule::passes
