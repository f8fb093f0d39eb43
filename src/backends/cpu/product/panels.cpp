#include "backends/cpu/product/panels.h"

#include <cstring>

namespace ferrule::cpu {
namespace {

/// A row for each column, with every run padded, in the kernel's type.
template <class T>
void pad_rows(const int16_t* rows, int64_t runs, int64_t run, int64_t padded_run, std::span<T> padded) {
  T* out = padded.data();
  for (int64_t r = 0; r < runs; ++r) out = std::fill_n(std::copy_n(rows + r * run, run, out), padded_run - run, 0);
  std::fill(out, padded.data() + padded.size(), 0);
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

void Panels::for_each(const Filters& filters, int64_t scratch_bytes,
                      FunctionRef<void(const Panel&, std::byte*)> pack) const {
  const int threads = useful_threads(filters.packer.threads, static_cast<double>(slots() * depth()) / 4);
  const int64_t lines = ceil_div(scratch_bytes, kAlignment);
  const auto scratch = filters.temporary<std::byte>(std::min<int64_t>(threads, count()) * lines * kAlignment);
  // A large layer lets go of its source as it goes, or it would be held twice at the peak.
  constexpr int64_t kWeightsAtOnce = 256 << 10;
  const int64_t step =
      filters.packer.on_packed ? round_up(ceil_div(kWeightsAtOnce, widest() * depth()), threads) : count();
  for (int64_t first = 0; first < count(); first += step) {
    if (first > 0) filters.release({(*this)[first - step].columns.begin, (*this)[first].columns.begin});
    parallel_for(threads, std::min(step, count() - first), [&](int64_t index, int thread) {
      pack((*this)[first + index], scratch.data() + thread * lines * kAlignment);
    });
  }
}

void Panels::pack_floats(const Filters& filters, const Panel& panel, float* out) const {
  const Tensor& weights = filters.weights();
  const int64_t rows = filters.depth();
  if (const auto strides = reshaped_strides(weights, {filters.channels(), rows});
      strides && weights.type() == DataType::Float32) {
    return pack_float_panel(move_, {bytes_of(weights.data()), rows, (*strides)[1] * 4, (*strides)[0] * 4}, panel, out);
  }
  if (weights.type() == DataType::Float32 && weights.rank() > 2 && transpose_by_taps(filters, panel, out)) return;
  const auto dense = filters.temporary<float>(panel.columns.size() * rows);
  filters.read(panel.columns, dense.data());
  pack_float_panel(move_, {bytes_of(dense.data()), rows, 4, rows * 4}, {0, {0, panel.columns.size()}, panel.width},
                   out);
}

bool Panels::transpose_by_taps(const Filters& filters, const Panel& panel, float* out) const {
  const Tensor& weights = filters.weights();
  const int64_t inputs = weights.shape().back();
  const int64_t rows = weights.size() / weights.shape()[0];
  const int64_t taps = rows / inputs;
  const auto strides = reshaped_strides(weights, {weights.shape()[0], taps, inputs});
  if (!strides || (*strides)[1] != 1 || (*strides)[2] != taps) return false;
  // A few inputs at a time are transposed as they lie, and their rows are then dealt out to the taps.
  constexpr int64_t kInputsAtOnce = 16;
  const int64_t row_bytes = panel.width * 4;
  const auto mixed = filters.temporary<float>(std::min(kInputsAtOnce, inputs) * taps * panel.width);
  for (int64_t first = 0; first < inputs; first += kInputsAtOnce) {
    const int64_t count = std::min(kInputsAtOnce, inputs - first);
    pack_float_panel(move_, {bytes_of(weights.data()) + first * taps * 4, count * taps, 4, (*strides)[0] * 4}, panel,
                     mixed.data());
    for (int64_t tap = 0; tap < taps; ++tap) {
      move_.copy_rows({bytes_of(&mixed[tap * panel.width]), taps * row_bytes},
                      {bytes_of(out) + (tap * inputs + first) * row_bytes, row_bytes}, count, row_bytes, 0);
    }
  }
  return true;
}

void Panels::pack_shorts(const Filters& filters, const int16_t* rows, const Panel& panel, std::byte* out) const {
  const int64_t runs = panel.columns.size() * shape.taps;
  const int64_t groups = depth() / format.group;
  // A panel is the transpose of those rows, taken a group at a time.
  if (format.number == Number::Int16 || format.number == Number::Half) {
    const bool is_whole = padded_run() == shape.run && panel.columns.size() == panel.width;
    const auto padded = filters.temporary<int16_t>(is_whole ? 0 : panel.width * depth());
    if (!is_whole) pad_rows<int16_t>(rows, runs, shape.run, padded_run(), padded);
    move_.transpose({bytes_of(is_whole ? rows : padded.data()), groups * 4}, {out, panel.width * 4}, panel.width,
                    groups);
    if (!format.planar) return;
    for (auto& v : std::span(reinterpret_cast<std::array<int16_t, 8>*>(out), panel.width * depth() / 8)) {
      v = {v[0], v[2], v[4], v[6], v[1], v[3], v[5], v[7]};
    }
    return;
  }
  const auto padded = filters.temporary<int8_t>(panel.width * depth());
  pad_rows<int8_t>(rows, runs, shape.run, padded_run(), padded);
  if (format.group == 4)
    return move_.transpose({bytes_of(padded.data()), groups * 4}, {out, panel.width * 4}, panel.width, groups);
  for (int64_t g = 0; g < groups; ++g) {
    for (int64_t c = 0; c < panel.width; ++c, out += 8) std::memcpy(out, &padded[(c * groups + g) * 8], 8);
  }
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
