#include "ops/reduction.h"
#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

using enum ReduceKind;

template <ReduceKind kKind>
Term plain(Term x, const Ints& axes) {
  return x.reduce(kKind, axes);
}

Term l1(Term x, const Ints& axes) { return x.unary(UnaryKind::Abs).reduce(Sum, axes); }

Term sum_square(Term x, const Ints& axes) { return (x * x).reduce(Sum, axes); }

Term l2(Term x, const Ints& axes) { return sum_square(x, axes).unary(UnaryKind::Sqrt); }

Term log_sum(Term x, const Ints& axes) { return x.reduce(Sum, axes).unary(UnaryKind::Log); }

template <Term (*kReduce)(Term, const Ints&)>
Term lower_reduce(Lowering& node) {
  const Term x = node.input(0);
  const Term listed = node.optional_input(1);
  Ints axes = listed && product(listed->shape) != 0 ? node.constant_integers(1, "the axes") : node.integers("axes");
  if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = iota(0, std::ssize(x->shape));
  const Term result = kReduce(x, axes);
  return node.flag("keepdims", true) ? result : result.squeeze(axes);
}

template <bool kLargest>
Term lower_arg_reduce(Lowering& node) {
  const int64_t axis = node.input(0).axis(node.integer("axis", 0));
  const Term result = node.input(0).then(ArgReduce{axis, kLargest, node.flag("select_last_index")});
  return node.flag("keepdims", true) ? result : result.squeeze({axis});
}

Term lower_cum_sum(Lowering& node) {
  const Term x = node.input(0);
  return x.then(CumSum{x.axis(node.constant_integer(1, "the axis")), node.flag("exclusive"), node.flag("reverse")});
}

constexpr Operator kOperators[] = {
    {"ArgMax", lower_arg_reduce<true>},
    {"ArgMin", lower_arg_reduce<false>},
    {"CumSum", lower_cum_sum},
    {"ReduceL1", lower_reduce<l1>},
    {"ReduceL2", lower_reduce<l2>},
    {"ReduceLogSum", lower_reduce<log_sum>},
    {"ReduceLogSumExp", lower_reduce<plain<LogSumExp>>},
    {"ReduceMax", lower_reduce<plain<Max>>},
    {"ReduceMean", lower_reduce<plain<Mean>>},
    {"ReduceMin", lower_reduce<plain<Min>>},
    {"ReduceProd", lower_reduce<plain<Product>>},
    {"ReduceSum", lower_reduce<plain<Sum>>},
    {"ReduceSumSquare", lower_reduce<sum_square>},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kOperators; }

}  // namespace ferrule::onnx
