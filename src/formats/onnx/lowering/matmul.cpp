#include <cmath>

#include "ferrule/ops/matmul.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

Term lower_matmul(Lowering& node) {
  return matrix_product(node.input(0), node.input(1), {}, {node.allows_int8_input()});
}

/// The attribute alpha or beta. It becomes a constant of the type of `x`.
float read_factor(Lowering& node, std::string_view name, Term x) {
  const float factor = node.real(name, 1);
  if (!is_real(x.type()) && factor != std::trunc(factor)) refuse(name, "=", factor, " is not supported on ", x.type());
  return factor;
}

Term lower_gemm(Lowering& node) {
  const float beta = read_factor(node, "beta", node.input(0));
  const Term c = node.optional_input(2);
  return gemm(node, node.input(0), node.input(1), c && beta != 0 ? c * beta : Term());
}

Term lower_fused_gemm(Lowering& node) {
  return fused_activation(node, lower_gemm(node), node.real("activation_alpha", 0), node.real("activation_beta", 0));
}

Term lower_fused_matmul(Lowering& node) {
  const auto operand = [&](size_t index, std::string_view batch_flag, std::string_view flag) {
    Term x = node.input(index);
    if (node.flag(batch_flag)) x = x.move_axis(0, -2);
    return node.flag(flag) && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  const Term a = operand(0, "transBatchA", "transA");
  return matrix_product(a, operand(1, "transBatchB", "transB")) * node.real("alpha", 1);
}

constexpr Operator kOperators[] = {
    {"Gemm", lower_gemm, "on integers, alpha and beta are whole"},
    {"MatMul", lower_matmul},
    {"com.microsoft.FusedGemm", lower_fused_gemm},
    {"com.microsoft.FusedMatMul", lower_fused_matmul},
    {"com.microsoft.TransposeMatMul", lower_fused_matmul},
};

}  // namespace

Term matrix_product(Term a, Term b, Values more, MatMul op) {
  more.insert(more.begin(), b.rank() == 1 ? b.unsqueeze({1}) : b);
  Term result = (a.rank() == 1 ? a.unsqueeze({0}) : a).then(op, std::move(more));
  if (a.rank() == 1) result = result.squeeze({-2});
  return b.rank() == 1 ? result.squeeze({-1}) : result;
}

Term gemm(Lowering& node, Term a, Term b, Term c) {
  const bool takes_any_rank = node.opset >= 29 && a.rank() > 0;
  require((a.rank() == 2 || takes_any_rank) && b.rank() == 2, "shapes ", a->shape, " and ", b->shape,
          " are not those of matrices");
  if (node.flag("transA") && a.rank() > 1) a = a.move_axis(-1, -2);
  if (node.flag("transB")) b = b.transpose({1, 0});
  const float alpha = read_factor(node, "alpha", a);
  const MatMul op{node.allows_int8_input()};
  if (c && alpha == 1 && c->shape == Dims{b.dim(1)}) return matrix_product(a, b, {c}, op);
  const Term scaled = matrix_product(a, b, {}, op) * alpha;
  return c ? scaled + c : scaled;
}

std::span<const Operator> matmul_operators() { return kOperators; }

}  // namespace ferrule::onnx
