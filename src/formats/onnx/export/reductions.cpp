// Reductions, norms and selections.

#include "base/fail.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/selection.h"
#include "formats/onnx/export/exporter.h"
#include "ops/reduction.h"
#include "tensor/types.h"

namespace ferrule::onnx::writing {
namespace {

/// ONNX's reductions take few integer types.
Wire reducible(Exporter& out, const Wire& x) {
  return bit_width(x.type) < 32 && !is_float(x.type) ? out.cast(x, DataType::Int32) : x;
}

void reduce(Exporter& out) {
  const Ints layout = out.layout();
  const Reduce op = out.op_in<Reduce>(layout);
  const std::string name = op.kind == ReduceKind::Product ? "ReduceProd" : text("Reduce", op.kind);
  const Wire x = reducible(out, out.input(0, layout));
  out.set(op.axes.empty() ? x : out.add(name, {x, out.ints(op.axes)}), layout);
}

void arg_reduce(Exporter& out) {
  const Ints layout = out.layout();
  const ArgReduce op = out.op_in<ArgReduce>(layout);
  out.set(out.add(op.largest ? "ArgMax" : "ArgMin", {reducible(out, out.input(0, layout))},
                  {{"axis", op.axis}, {"select_last_index", op.last_of_ties}}, DataType::Int64),
          layout);
}

void cumulative_sum(Exporter& out) {
  const CumSum& op = out.op<CumSum>();
  out.set(out.add("CumSum", {reducible(out, out.input(0)), out.scalar(DataType::Int64, static_cast<double>(op.axis))},
                  {{"exclusive", op.exclusive}, {"reverse", op.reverse}}));
}

void softmax(Exporter& out) {
  const Ints layout = out.layout();
  const Softmax op = out.op_in<Softmax>(layout);
  Wire x = out.input(0, layout);
  if (op.beta != 1) x = out.add("Mul", {x, out.scalar(x.type, op.beta)});
  out.set(out.add(op.log ? "LogSoftmax" : "Softmax", {x}, {{"axis", op.axis}}), layout);
}

/// The other norms have been spelled out.
void layer_norm(Exporter& out) {
  const Normalize& op = out.op<Normalize>();
  out.set(out.add("LayerNormalization", {out.input(0), out.input(1), out.input(2)},
                  {{"axis", op.axes[0]}, {"epsilon", op.epsilon}}));
}

void top_k(Exporter& out) {
  const TopK& op = out.op<TopK>();
  const Wire x = reducible(out, out.input(0));
  const Wires results =
      out.add_node("TopK", {x, out.sizes(1)}, {{"axis", op.axis}, {"largest", op.largest}}, {x.type, DataType::Int64});
  out.set(results[0]);
  out.set(results[1], {}, 1);
}

/// The indices end at their count, which is where the Slice that follows would cut them.
void non_zero(Exporter& out) {
  const Wire indices = out.add("NonZero", {out.cast(out.input(0), DataType::Bool)}, {}, DataType::Int64);
  out.set(indices, {1, 0});
  out.set(out.add("Shape", {indices}, {{"start", 1}}), {}, 1);
}

constexpr Rule kRules[] = {
    {"Reduce", reduce},        {"ArgReduce", arg_reduce}, {"CumSum", cumulative_sum}, {"Softmax", softmax},
    {"Normalize", layer_norm}, {"TopK", top_k},           {"NonZero", non_zero},
};

}  // namespace

Rules reduction_rules() { return kRules; }

}  // namespace ferrule::onnx::writing
