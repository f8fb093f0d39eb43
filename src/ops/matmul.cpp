#include "ferrule/ops/matmul.h"

#include "base/budget.h"
#include "graph/define_op.h"
#include "ops/product.h"

namespace ferrule {
namespace {

template <class Size>
PerAxis<Size> batch_axes(const PerAxis<Size>& shape) {
  return {shape.begin(), shape.end() - 2};
}

/// For each axis of `batch`, how far apart the matrices of a row-major operand lie; 0 where it is broadcast.
Shape matrix_strides(const Shape& operand, const Shape& batch) {
  Shape full = batch;
  full.push_back(operand[operand.size() - 2]);
  full.push_back(operand.back());
  return unbound_tensor(DataType::Float64, operand).broadcast(full).strides();
}

}  // namespace

void MatMul::infer(Inference& in) const {
  const Dims& a = in.input(kInput).shape;
  const Dims& b = in.input(kWeights).shape;
  require(a.size() >= 2 && b.size() >= 2 && !conflict(a.back(), b[b.size() - 2]), "cannot multiply matrices of shapes ",
          a, " and ", b);
  Dims shape = broadcast(batch_axes(a), batch_axes(b));
  shape.push_back(a[a.size() - 2]);
  shape.push_back(b.back());
  in.output(product_type(in, b.back()), shape);
}

void MatMul::evaluate(const Evaluation& io) const {
  const Shape& shape = io.output().shape();
  const Shape batch = batch_axes(shape);
  const Shape a_strides = matrix_strides(io.input(kInput).shape(), batch);
  const Shape b_strides = matrix_strides(io.input(kWeights).shape(), batch);
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const int64_t depth = io.input(kInput).shape().back();
  spend_folding(static_cast<double>(io.output().size()) * static_cast<double>(depth));

  evaluate_product(io, io.input(kWeights).rank() - 1,
                   [&]<class Vector>(const Vector& a, const Vector& b, Vector& sums) {
                     Vector column(depth);
                     auto* out = sums.data();
                     for_each_index(batch, [&](const Shape& index) {
                       const auto* left = a.data() + offset_of(index, a_strides);
                       const auto* right = b.data() + offset_of(index, b_strides);
                       for (int64_t j = 0; j < columns; ++j) {
                         io.may_stop_after(rows * depth);
                         for (int64_t k = 0; k < depth; ++k) column[k] = right[k * columns + j];
                         for (int64_t i = 0; i < rows; ++i)
                           out[i * columns + j] = dot(left + i * depth, column.data(), depth);
                       }
                       out += rows * columns;
                     });
                   });
}

FERRULE_DEFINE_OP(MatMul);

}  // namespace ferrule
