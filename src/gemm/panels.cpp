#include "gemm/panels.h"

#include <cstring>

namespace ferrule::gemm {
namespace {

/// Pads each run, and converts to the microkernel's type.
template <class T>
void pad_runs(const int16_t* from, int64_t runs, int64_t run, int64_t padded_run, std::span<T> padded) {
  T* out = padded.data();
  for (int64_t r = 0; r < runs; ++r) out = std::fill_n(std::copy_n(from + r * run, run, out), padded_run - run, 0);
  std::fill(out, padded.data() + padded.size(), 0);
}

/// From Panels to PlanarPanels.
template <class T>
void split_pairs(std::byte* panel, int64_t count) {
  for (auto& v : std::span(reinterpret_cast<std::array<T, 8>*>(panel), count / 8)) {
    v = {v[0], v[2], v[4], v[6], v[1], v[3], v[5], v[7]};
  }
}

}  // namespace

Panels::Panels(const Dispatch& dispatch, const Shape& shape)
    : format(dispatch.format()),
      shape(shape),
      moves_(dispatch.moves()),
      slots_(shape.groups * round_up(shape.n, format.lanes)),
      padded_run_(round_up(shape.run, format.kr)) {
  // Equal widths, since a narrow last panel would run slowly.
  per_group_ = ceil_div(shape.n, format.nr);
  width_ = round_up(ceil_div(shape.n, per_group_), format.lanes);
}

Panel Panels::operator[](int64_t index) const {
  const int64_t group = shape.groups == 1 ? 0 : index / per_group_;
  const int64_t first = (index - group * per_group_) * width_;
  const int64_t count = std::min(width_, shape.n - first);
  const auto padded = [&](int64_t columns) { return (columns + format.lanes - 1) & -format.lanes; };
  const int64_t column = group * shape.n + first;
  return {.group = group,
          .columns = {column, column + count},
          .width = padded(count),
          .first_slot = group * padded(shape.n) + first};
}

void Panels::for_each(const Weights& weights, int64_t scratch_bytes,
                      FunctionRef<void(const Panel&, std::byte*)> pack) const {
  // A vector transpose moves about four weights a cycle.
  const int threads = work::useful_threads(weights.threads, static_cast<double>(slots() * padded_k()) / 4);
  const int64_t thread_bytes = round_up(scratch_bytes, kAlignment);
  const auto scratch = weights.temporary<std::byte>(std::min<int64_t>(threads, count()) * thread_bytes);
  // A large layer lets go of its source about a megabyte at a time, or it would be held twice at the peak.
  constexpr int64_t kWeightsAtOnce = 256 << 10;
  const int64_t step =
      weights.takes_releases() ? round_up(ceil_div(kWeightsAtOnce, widest() * padded_k()), threads) : count();
  for (int64_t first = 0; first < count(); first += step) {
    if (first > 0) weights.release({(*this)[first - step].columns.begin, (*this)[first].columns.begin});
    parallel_for(threads, std::min(step, count() - first), [&](int64_t index, int thread) {
      pack((*this)[first + index], scratch.data() + thread * thread_bytes);
    });
  }
}

void Panels::pack_floats(const FloatMatrix& matrix, const Panel& panel, float* out) const {
  const int64_t columns = panel.columns.size();
  const std::byte* first = matrix.data + panel.columns.begin * matrix.column_stride;
  const Target target{bytes_of(out), panel.width * 4};
  if (columns < panel.width) std::fill_n(out, matrix.k * panel.width, 0);
  if (matrix.column_stride == 4) return moves_.copy_rows({first, matrix.row_stride}, target, matrix.k, columns * 4, 0);
  if (matrix.row_stride == 4) return moves_.transpose({first, matrix.column_stride}, target, columns, matrix.k);
  for (int64_t k = 0; k < matrix.k; ++k) {
    for (int64_t c = 0; c < columns; ++c) {
      std::memcpy(out + k * panel.width + c, first + k * matrix.row_stride + c * matrix.column_stride, 4);
    }
  }
}

void Panels::pack_floats(const Weights& weights, const Panel& panel, float* out) const {
  if (const std::optional<FloatMatrix> matrix = weights.floats()) return pack_floats(*matrix, panel, out);
  int64_t taps = 0;
  if (const std::optional<FloatMatrix> matrix = weights.floats_with_taps_innermost(taps))
    return pack_taps(weights, *matrix, taps, panel, out);
  const auto dense = weights.temporary<float>(panel.columns.size() * weights.k);
  weights.read(panel.columns, dense.data());
  pack_floats({bytes_of(dense.data()), weights.k, 4, weights.k * 4}, {0, {0, panel.columns.size()}, panel.width}, out);
}

void Panels::pack_narrow_floats(const Weights& weights, const Panel& panel, Number number, std::byte* out) const {
  const auto wide = weights.temporary<float>(panel.width * weights.k);
  pack_floats(weights, panel, wide.data());
  moves_.narrow_halves(wide.data(), std::ssize(wide), number, out);
}

/// A few inputs at a time are transposed as they lie, and their rows are then dealt out to the taps.
void Panels::pack_taps(const Weights& weights, const FloatMatrix& matrix, int64_t taps, const Panel& panel,
                       float* out) const {
  constexpr int64_t kInputsAtOnce = 16;
  const int64_t inputs = matrix.k / taps;
  const int64_t row_bytes = panel.width * 4;
  const auto mixed = weights.temporary<float>(std::min(kInputsAtOnce, inputs) * taps * panel.width);
  for (int64_t first = 0; first < inputs; first += kInputsAtOnce) {
    const int64_t count = std::min(kInputsAtOnce, inputs - first);
    pack_floats({matrix.data + first * taps * 4, count * taps, 4, matrix.column_stride}, panel, mixed.data());
    for (int64_t tap = 0; tap < taps; ++tap) {
      moves_.copy_rows({bytes_of(&mixed[tap * panel.width]), taps * row_bytes},
                       {bytes_of(out) + (tap * inputs + first) * row_bytes, row_bytes}, count, row_bytes, 0);
    }
  }
}

/// A panel is the transpose of the columns, taken KR elements at a time.
void Panels::pack_shorts(const Weights& weights, const int16_t* columns, const Panel& panel, std::byte* out) const {
  const int64_t runs = panel.columns.size() * shape.taps;
  const int64_t steps = padded_k() / format.kr;
  const int64_t count = panel.width * padded_k();
  if (size_of(format.b) == 2 && format.kr == 2) {
    const bool is_whole = padded_run() == shape.run && panel.columns.size() == panel.width;
    const auto padded = weights.temporary<int16_t>(is_whole ? 0 : count);
    if (!is_whole) pad_runs<int16_t>(columns, runs, shape.run, padded_run(), padded);
    moves_.transpose({bytes_of(is_whole ? columns : padded.data()), steps * 4}, {out, panel.width * 4}, panel.width,
                     steps);
    if (format.layout == Layout::PlanarPanels) split_pairs<int16_t>(out, count);
    return;
  }
  const int64_t group_bytes = format.kr * size_of(format.b);
  const auto memory = weights.temporary<int16_t>(ceil_div(count * size_of(format.b), 2));
  const std::span padded(reinterpret_cast<int8_t*>(memory.data()), count);
  if (size_of(format.b) == 2) {
    pad_runs<int16_t>(columns, runs, shape.run, padded_run(), memory);
  } else {
    pad_runs<int8_t>(columns, runs, shape.run, padded_run(), padded);
  }
  if (group_bytes == 4)
    return moves_.transpose({bytes_of(padded.data()), steps * 4}, {out, panel.width * 4}, panel.width, steps);
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t c = 0; c < panel.width; ++c) {
      std::memcpy(out + (step * panel.width + c) * group_bytes, padded.data() + (c * steps + step) * group_bytes,
                  group_bytes);
    }
  }
  if (format.layout == Layout::PlanarPanels) split_pairs<int8_t>(out, count);
}

}  // namespace ferrule::gemm
