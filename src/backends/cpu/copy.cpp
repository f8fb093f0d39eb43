#include "backends/cpu/copy.h"

#include <cstring>

#include "backends/cpu/walk.h"
#include "backends/reference/reference_backend.h"

namespace ferrule::cpu {
namespace {

/// The strides in bytes of a matrix's rows and columns.
struct MatrixStrides {
  int64_t row;
  int64_t column;
};

template <size_t Size>
void copy_elements(const std::byte* from, MatrixStrides source, std::byte* to, MatrixStrides target, int64_t rows,
                   int64_t columns) {
  // Short runs of columns keep a transposed source's cache lines in use from one row to the next.
  constexpr int64_t kRun = 64;
  for (int64_t first = 0; first < columns; first += kRun) {
    const int64_t end = std::min(first + kRun, columns);
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = first; c < end; ++c) {
        std::memcpy(to + r * target.row + c * target.column, from + r * source.row + c * source.column, Size);
      }
    }
  }
}

auto element_copier(int64_t size) {
  return size == 1 ? copy_elements<1> : size == 2 ? copy_elements<2> : size == 4 ? copy_elements<4> : copy_elements<8>;
}

struct Axes {
  Shape shape;
  /// In bytes, of the source and of the target.
  std::array<Shape, 2> strides;

  void move(size_t from, size_t to) {
    for (Shape* list : {&shape, &strides[0], &strides[1]}) {
      const int64_t item = (*list)[from];
      list->erase(from);
      list->insert(to, item);
    }
  }
};

/// As few axes as can be, at least two, in the order in which the target is laid out.
Axes simplest_axes(const Tensor& from, const Tensor& to) {
  Axes axes{to.shape(), {byte_strides(from), byte_strides(to)}};
  for (size_t axis = 1; axis < to.rank(); ++axis) {
    size_t place = axis;
    while (place > 0 && axes.strides[1][place - 1] < axes.strides[1][axis]) --place;
    if (place != axis) axes.move(axis, place);
  }
  merge_axes(axes.shape, axes.strides);
  if (axes.shape.size() == 1) {
    axes.shape.insert(0, 1);
    for (Shape& strides : axes.strides) strides.insert(0, 0);
  }
  return axes;
}

constexpr int64_t kFewRows = 8;

/// Each matrix has a cost of its own. So where they have a few dense rows, the same row of several goes at once.
Step plan_few_rows(const Kernels& kernels, Axes axes, int64_t size, int threads) {
  const size_t axis = axes.shape.size() - 2;
  const int64_t count = axes.shape[axis];
  const std::array steps{axes.strides[0][axis], axes.strides[1][axis]};
  const Blocks blocks = [&] {
    const double cycles = static_cast<double>(element_count(axes.shape) * size) / 16;
    for (Shape* list : {&axes.shape, &axes.strides[0], &axes.strides[1]}) list->erase(axis);
    return Blocks(axes.shape, useful_threads(threads, cycles));
  }();
  return {[=, &move = kernels.move](const Call& call) {
    const auto& [source, target] = axes.strides;
    blocks.for_each([&](const Shape& first, int64_t rows, int64_t columns) {
      Source in{call.input() + offset_of(first, source), source[axis - 1]};
      Target out{call.output() + offset_of(first, target), target[axis - 1]};
      const int64_t at_once = ceil_div(int64_t{1024}, columns * size);
      for (int64_t r = 0; r < rows; r += at_once, in.data += at_once * in.stride, out.data += at_once * out.stride) {
        for (int64_t k = 0; k < count; ++k) {
          move.copy_rows({in.data + k * steps[0], in.stride}, {out.data + k * steps[1], out.stride},
                         std::min(at_once, rows - r), columns * size, 0);
        }
      }
    });
  }};
}

}  // namespace

Step plan_copy(const Kernels& kernels, const Tensor& from, const Tensor& to, int threads) {
  const int64_t size = bit_width(to.data_type()) / 8;
  if (size == 0) return reference_backend().plan_copy(from, to, threads);

  Axes axes = simplest_axes(from, to);
  const size_t last = axes.shape.size() - 1;
  const auto& [source, target] = axes.strides;
  const bool by_rows = axes.shape[last] > 1 && source[last] == size && target[last] == size;
  // Otherwise the axis along which the source is dense, if there is one, makes the matrices' rows.
  const auto dense_axis = static_cast<size_t>(std::find(source.begin(), source.end(), size) - source.begin());
  if (!by_rows && dense_axis < last) axes.move(dense_axis, last - 1);
  const bool transposes = !by_rows && dense_axis < last && target[last] == size;
  if (by_rows && last >= 2 && axes.shape[last - 1] < kFewRows && axes.shape[last - 2] > kFewRows) {
    return plan_few_rows(kernels, axes, size, threads);
  }
  // A scalar loop is best run along the longer axis.
  if (!by_rows && !transposes && axes.shape[last] < 8 && axes.shape[last - 1] > axes.shape[last]) {
    axes.move(last, last - 1);
  }

  const double cycles = static_cast<double>(to.size()) * (by_rows ? static_cast<double>(size) / 16 : 0.5);
  const Blocks blocks(axes.shape, useful_threads(threads, cycles), by_rows ? 1 : 16);
  return {[=, &move = kernels.move](const Call& call) {
    const auto& [source, target] = axes.strides;
    blocks.for_each([&](const Shape& first, int64_t rows, int64_t columns) {
      const std::byte* in = call.input() + offset_of(first, source);
      std::byte* out = call.output() + offset_of(first, target);
      if (by_rows) {
        move.copy_rows({in, source[last - 1]}, {out, target[last - 1]}, rows, columns * size, 0);
      } else if (transposes) {
        move.transpose_any({in, source[last]}, {out, target[last - 1]}, columns, rows, size);
      } else if (size == 4 && source[last] == 8 && target[last] == 4) {
        move.take_every_other({in, source[last - 1]}, {out, target[last - 1]}, rows, columns);
      } else {
        element_copier(size)(in, {source[last - 1], source[last]}, out, {target[last - 1], target[last]}, rows,
                             columns);
      }
    });
  }};
}

}  // namespace ferrule::cpu
