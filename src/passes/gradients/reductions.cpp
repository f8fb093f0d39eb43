// Reductions, and the norms that are made of them.

#include "ops/definitions.h"
#include "ops/reduction.h"
#include "passes/gradients/backward.h"

namespace ferrule::gradients {
namespace {

Term sum(Term x, const Ints& axes) { return x.reduce(ReduceKind::Sum, axes); }

Term reduce_gradient(const Reduce& op, Term x, Term y, Term dy) {
  switch (op.kind) {
    case ReduceKind::Sum: break;
    case ReduceKind::Mean:
      if (op.axes.empty()) break;
      dy = dy / x.sizes().gather(0, x.ints(op.axes)).cast(dy.type()).reduce(ReduceKind::Product, {0});
      break;
    case ReduceKind::Product: {
      // Each slope is the product of the others, which a division cannot give where the element is 0.
      const Term is_zero = x.binary(BinaryKind::Equal, 0);
      const Term rest = is_zero.select(x.scalar(1), x);
      const Term zeros = is_zero.cast(x.type());
      const Term is_spared = sum(zeros, op.axes).binary(BinaryKind::Equal, zeros);
      return is_spared.select(dy * rest.reduce(ReduceKind::Product, op.axes) / rest, x.scalar(0));
    }
    case ReduceKind::Min:
    case ReduceKind::Max: {
      const Term wins = x.binary(BinaryKind::Equal, y).cast(x.type());
      return wins * (dy / sum(wins, op.axes));
    }
    case ReduceKind::LogSumExp: return dy * (x - y).unary(UnaryKind::Exp);
  }
  return dy.expand(x.sizes());
}

void reduce(Backward& back) {
  back.give(0, [&] { return reduce_gradient(back.op<Reduce>(), back.input(0), back.y, back.dy); });
}

void cumulative_sum(Backward& back) {
  const CumSum& op = back.op<CumSum>();
  back.give(0, [&] { return back.dy.then(CumSum{op.axis, op.exclusive, !op.reverse}); });
}

void softmax(Backward& back) {
  const Softmax& op = back.op<Softmax>();
  const Term y = back.y;
  const Term dy = back.dy;
  back.give(0, [&] {
    return (op.log ? dy - y.unary(UnaryKind::Exp) * sum(dy, {op.axis}) : y * (dy - sum(dy * y, {op.axis}))) * op.beta;
  });
}

void normalize(Backward& back) {
  const Normalize& op = back.op<Normalize>();
  const Standardized standard(op, back.input(0));
  back.give(0, [&] {
    // Standardising ignores a change of the mean and one of the length, so the gradient loses its share along both.
    const Term scaled = back.input(1) ? back.dy * back.input(1) : back.dy;
    const Term across = scaled - standard.values * (scaled * standard.values).reduce(ReduceKind::Mean, op.axes);
    return (op.center ? across - scaled.reduce(ReduceKind::Mean, op.axes) : across) * standard.inverse_deviation;
  });
  back.give_broadcast(1, [&] { return back.dy * standard.values; });
  back.give_broadcast(2, [&] { return back.dy; });
}

constexpr Rule kRules[] = {
    {"Reduce", reduce}, {"CumSum", cumulative_sum}, {"Softmax", softmax}, {"Normalize", normalize}};

}  // namespace

Rules reduction_rules() { return kRules; }

}  // namespace ferrule::gradients
