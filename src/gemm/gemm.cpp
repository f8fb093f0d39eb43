#include "gemm/gemm.h"

#include <cstring>

#include "base/cache.h"

namespace ferrule::gemm {

std::unique_ptr<const Gemm> Gemm::make(const Library& library, const Types& types, const Shape& shape,
                                       const Weights* weights) {
  if (types.arithmetic == Arithmetic::Float) return make_float_gemm(library, types, shape, weights);
  return make_integer_gemm(library, types, shape, weights);
}

const Dispatch& Gemm::dispatch_for(const Library& library, const Types& types, int64_t run) {
  using enum Number;
  const bool is_float = types.arithmetic == Arithmetic::Float;
  if (types.a == Float16 || types.gives_float16) return *library.find(Float16, Float16);
  const Dispatch* best = is_float ? &library.floats() : library.find(Int16, Int16);
  const auto consider = [&](Number a, Number b) {
    const Dispatch* other = library.find(a, b);
    // A padded run would read a stray float, and 0 times a NaN is not 0.
    if (!other || (is_float && run % other->format().kr != 0)) return;
    if (other->macs_per_cycle() > best->macs_per_cycle()) best = other;
  };
  if (is_float && types.allows_16_bit) {
    for (const Number half : {BFloat16, Float16}) consider(half, half);
  } else if (!is_float && size_of(types.a) == 1 && types.b_bits <= 8) {
    for (const Number byte : {UInt8, Int8}) consider(byte, Int8);
  }
  return *best;
}

Gemm::Gemm(const Dispatch& dispatch, const Shape& shape)
    : dispatch(dispatch), panels(dispatch, shape), a_size(size_of(dispatch.format().a)) {}

void Gemm::pack_a(Source from, Target to, int64_t rows, int64_t columns) const {
  dispatch.moves().copy_rows(from, to, rows, columns * a_size, 0);
}

void Gemm::pad_a(std::byte* to, int64_t count, int32_t /*zero_point*/) const { std::memset(to, 0, count * a_size); }

void Gemm::for_each_k_block(const ImplicitIm2col& a, int64_t most,
                            FunctionRef<void(const ImplicitIm2col&, int64_t, int64_t)> visit) const {
  if (panels.padded_k() <= most) return visit(a, 0, panels.padded_k());
  const int64_t run = panels.padded_run();
  const auto equal_piece = [](int64_t whole, int64_t largest) { return ceil_div(whole, ceil_div(whole, largest)); };
  // The outermost of the three loops that has to be cut is, and the loops outside it go one turn at a time.
  const int64_t outer_step = equal_piece(a.outer.count, std::max<int64_t>(most / (run * a.inner.count), 1));
  const int64_t inner_step = equal_piece(a.inner.count, std::max<int64_t>(most / run, 1));
  const int64_t run_step = round_up(equal_piece(run, most), panels.format.kr);
  int64_t done = 0;
  ImplicitIm2col piece = a;
  for (int64_t outer = 0; outer < a.outer.count; outer += outer_step) {
    piece.outer.count = std::min(outer_step, a.outer.count - outer);
    for (int64_t inner = 0; inner < a.inner.count; inner += inner_step) {
      piece.inner.count = std::min(inner_step, a.inner.count - inner);
      for (int64_t k = 0; k < run; k += run_step) {
        const int64_t length = std::min(run_step, run - k);
        piece.run = length * a_size;
        piece.data = a.data + outer * a.outer.stride + inner * a.inner.stride + k * a_size;
        const int64_t count = piece.outer.count * piece.inner.count * length;
        visit(piece, done, count);
        done += count;
      }
    }
  }
}

Gemv::Gemv(const Library& library)
    : by_columns_(*library.find(Number::Float, Number::Float, Layout::ColumnMajor)),
      by_rows_(*library.find(Number::Float, Number::Float, Layout::RowMajor)) {}

void Gemv::multiply(Source a, int64_t rows, const FloatMatrix& b, Range columns, Target c) const {
  const bool is_column_major = b.row_stride == 4;
  const Dispatch& dispatch = is_column_major ? by_columns_ : by_rows_;
  // More rows than a tile has read B twice, so they take as many columns at a time as stay in the cache.
  const bool reads_twice = is_column_major && rows > dispatch.fastest().mr;
  const int64_t step = reads_twice ? round_up(ceil_div(core_cache_bytes() / 16, b.k * 4), 4) : columns.size();
  for (int64_t done = 0; done < columns.size(); done += step) {
    dispatch.run({.a = {a.data, a.stride, b.k * 4},
                  .m = rows,
                  .n = std::min(step, columns.size() - done),
                  .b = b.data + (columns.begin + done) * b.column_stride,
                  .b_stride = is_column_major ? b.column_stride : b.row_stride,
                  .c = {c.data + done * 4, c.stride}});
  }
}

}  // namespace ferrule::gemm
