#include "backends/cpu/product/panels.h"

#include <cstring>

namespace ferrule::cpu {
namespace {

template <class T, int Group>
void interleave(const int16_t* rows, const ProductShape& shape, int64_t padded_run, const Panel& panel, bool planar,
                T* out) {
  constexpr int64_t kPlane = 4;
  std::fill_n(out, shape.taps * padded_run * panel.width, 0);
  // In strips, so that what is written stays in the cache from one column to the next.
  constexpr int64_t kStrip = 128;
  for (int64_t tap = 0; tap < shape.taps; ++tap) {
    for (int64_t first = 0; first < shape.run; first += kStrip) {
      const int64_t end = std::min(first + kStrip, shape.run);
      for (int64_t c = 0; c < panel.columns.size(); ++c) {
        const int16_t* from = rows + (c * shape.taps + tap) * shape.run;
        T* to = out + tap * padded_run * panel.width + (planar ? c / kPlane * kPlane * Group + c % kPlane : c * Group);
        const int64_t step = planar ? kPlane : 1;
        int64_t k = first;
        for (; k + Group <= end; k += Group) {
          for (int i = 0; i < Group; ++i) to[k * panel.width + i * step] = static_cast<T>(from[k + i]);
        }
        for (int i = 0; k + i < end; ++i) to[k * panel.width + i * step] = static_cast<T>(from[k + i]);
      }
    }
  }
}

}  // namespace

Panels::Panels(const Kernels& kernels, const DotFormat& format, const ProductShape& shape)
    : format(format),
      shape(shape),
      move_(kernels.move),
      lanes_(kernels.lanes),
      slots_(shape.groups * round_up(shape.columns, lanes_)),
      padded_run_(round_up(shape.run, format.group)) {
  // Equal widths, since a narrow last panel would run slowly.
  per_group_ = ceil_div(shape.columns, kernels.panel_width);
  width_ = round_up(ceil_div(shape.columns, per_group_), lanes_);
}

Panel Panels::operator[](int64_t index) const {
  const int64_t group = shape.groups == 1 ? 0 : index / per_group_;
  const int64_t first = (index - group * per_group_) * width_;
  const int64_t count = std::min(width_, shape.columns - first);
  const auto padded = [&](int64_t columns) { return (columns + lanes_ - 1) & -lanes_; };
  const int64_t column = group * shape.columns + first;
  return {group, {column, column + count}, padded(count), group * padded(shape.columns) + first};
}

void Panels::pack_floats(const Filters& filters, const Panel& panel, float* out) const {
  const Tensor& weights = filters.weights();
  const int64_t rows = filters.depth();
  if (const auto strides = reshaped_strides(weights, {filters.channels(), rows});
      strides && weights.type() == DataType::Float32) {
    return pack_float_panel(move_, {bytes_of(weights.data()), rows, (*strides)[1] * 4, (*strides)[0] * 4}, panel, out);
  }
  const auto dense = std::make_unique_for_overwrite<float[]>(panel.columns.size() * rows);
  filters.read(panel.columns, dense.get());
  pack_float_panel(move_, {bytes_of(dense.get()), rows, 4, rows * 4}, {0, {0, panel.columns.size()}, panel.width}, out);
}

void Panels::pack_integers(const int16_t* rows, const Panel& panel, std::byte* out) const {
  if (format.number == Number::Int16) {
    return interleave<int16_t, 2>(rows, shape, padded_run(), panel, format.planar, reinterpret_cast<int16_t*>(out));
  }
  (format.group == 4 ? interleave<int8_t, 4> : interleave<int8_t, 8>)(rows, shape, padded_run(), panel, false,
                                                                      reinterpret_cast<int8_t*>(out));
}

void pack_float_panel(const MoveKernels& move, const FloatMatrix& matrix, const Panel& panel, float* out) {
  const int64_t columns = panel.columns.size();
  const std::byte* first = matrix.data + panel.columns.begin * matrix.column_stride;
  const Target target{bytes_of(out), panel.width * 4};
  if (columns < panel.width) std::fill_n(out, matrix.depth * panel.width, 0);
  if (matrix.column_stride == 4)
    return move.copy_rows({first, matrix.depth_stride}, target, matrix.depth, columns * 4, 0);
  if (matrix.depth_stride == 4) return move.transpose({first, matrix.column_stride}, target, columns, matrix.depth);
  for (int64_t k = 0; k < matrix.depth; ++k) {
    for (int64_t c = 0; c < columns; ++c) {
      std::memcpy(out + k * panel.width + c, first + k * matrix.depth_stride + c * matrix.column_stride, 4);
    }
  }
}

}  // namespace ferrule::cpu
