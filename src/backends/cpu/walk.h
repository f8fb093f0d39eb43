#pragma once

#include "backends/cpu/work.h"
#include "tensor/layout.h"

namespace ferrule::cpu {

/// Steps through a shape in row-major order, from any position, without dividing at each step.
class Walk {
 public:
  Walk(const Shape& shape, int64_t position) : shape_(shape), index_(shape.size(), 0) {
    for (size_t axis = shape.size(); position > 0 && axis-- > 0; position /= shape[axis]) {
      index_[axis] = position % shape[axis];
    }
  }

  void next() { next_index(index_, shape_); }
  const Shape& index() const { return index_; }
  /// `strides` may have further axes, which are ignored.
  int64_t offset(const Shape& strides) const { return offset_of(index_, strides); }

 private:
  const Shape& shape_;
  Shape index_;
};

/// A shape seen as matrices over its last two axes, and cut into blocks for threads to share.
class Blocks {
 public:
  /// `shape` has at least two axes. Cuts between columns fall on multiples of 64, and cuts between rows on multiples of
  /// `row_unit`.
  Blocks(const Shape& shape, int threads, int64_t row_unit = 1)
      : grid_(shape), rows_(shape[shape.size() - 2]), columns_(shape.back()), threads_(threads) {
    const size_t row_axis = shape.size() - 2;
    const int64_t wanted = threads == 1 ? 1 : ceil_div(int64_t{4} * threads, product(shape, 0, row_axis));
    block_rows_ = round_up(ceil_div(rows_, wanted), row_unit);
    grid_[row_axis] = ceil_div(rows_, block_rows_);
    block_columns_ = round_up(ceil_div(columns_, std::max<int64_t>(wanted / grid_[row_axis], 1)), 64);
    grid_.back() = ceil_div(columns_, block_columns_);
    count_ = element_count(grid_);
  }

  /// Calls `visit(index of the first element, rows, columns)` for each block.
  template <class Visit>
  void for_each(Visit visit) const {
    for_each_range(threads_, count_, [&](Range range, int /*thread*/) {
      Walk walk(grid_, range.begin);
      for (int64_t k = range.begin; k < range.end; ++k, walk.next()) {
        Shape first = walk.index();
        const int64_t row = first[first.size() - 2] *= block_rows_;
        const int64_t column = first.back() *= block_columns_;
        visit(first, std::min(block_rows_, rows_ - row), std::min(block_columns_, columns_ - column));
      }
    });
  }

 private:
  Shape grid_;
  int64_t rows_;
  int64_t columns_;
  int64_t block_rows_;
  int64_t block_columns_;
  int64_t count_;
  int threads_;
};

/// Calls `visit(outer, inner, thread)` for each line along the middle axis.
template <class Visit>
void for_each_line(int threads, const AxisSplit& split, Visit visit) {
  for_each_range(threads, split.outer * split.inner, [&](Range lines, int thread) {
    int64_t outer = lines.begin / split.inner;
    int64_t inner = lines.begin % split.inner;
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      visit(outer, inner, thread);
      if (++inner < split.inner) continue;
      inner = 0;
      ++outer;
    }
  });
}

/// In bytes.
inline Shape byte_strides(const Tensor& tensor) {
  Shape strides = tensor.strides();
  for (int64_t& stride : strides) stride *= bit_width(tensor.data_type()) / 8;
  return strides;
}

/// The strides in bytes of `tensor` broadcast to `rank` axes: 0 along each of size 1.
inline Shape broadcast_strides(const Tensor& tensor, size_t rank) {
  Shape strides(rank, 0);
  const int64_t size = bit_width(tensor.data_type()) / 8;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] != 1) strides[rank - tensor.rank() + axis] = tensor.strides()[axis] * size;
  }
  return strides;
}

}  // namespace ferrule::cpu
