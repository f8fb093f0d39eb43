#include "backends/cpu/product/product.h"

#include <cstring>

#include "backends/cpu/numbers.h"

namespace ferrule::cpu {

std::unique_ptr<const Product> Product::make(const Kernels& kernels, const ProductKind& kind, const ProductShape& shape,
                                             const Filters* filters) {
  return kind.is_real() ? make_float_product(kernels, kind, shape, filters)
                        : make_integer_product(kernels, kind, shape);
}

const DotKernel& Product::kernel_for(const Kernels& kernels, const ProductKind& kind, int64_t run) {
  // A padded run would read a stray number, and 0 times a NaN is not 0.
  if (kind.is_real())
    return kind.may_halve && kernels.half.dot.run && run % 2 == 0 ? kernels.half.dot : kernels.float_dot;
  const bool all_bytes = size_of(kind.input) == 1 && kind.weights_are_bytes;
  return all_bytes && kernels.byte_dot.run ? kernels.byte_dot : kernels.short_dot;
}

Product::Product(const Kernels& kernels, const DotKernel& kernel, const ProductShape& shape)
    : kernel(kernel),
      panels(kernels, kernel.format, shape),
      staged_size(size_of(kernel.format.number)),
      move_(kernels.move) {}

void Product::stage(Source from, Target to, int64_t rows, int64_t columns) const {
  move_.copy_rows(from, to, rows, columns * staged_size, 0);
}

void Product::stage_padding(std::byte* to, int64_t count, int32_t /*zero_point*/) const {
  std::memset(to, 0, count * staged_size);
}

void Product::for_each_depth(const Patches& patches, int64_t most,
                             FunctionRef<void(const Patches&, int64_t, int64_t)> visit) const {
  if (panels.depth() <= most) return visit(patches, 0, panels.depth());
  const int64_t run = panels.padded_run();
  const auto equal_piece = [](int64_t whole, int64_t largest) { return ceil_div(whole, ceil_div(whole, largest)); };
  // The outermost of the three loops that has to be cut is, and the loops outside it go one turn at a time.
  const int64_t outer_step = equal_piece(patches.outer.count, std::max<int64_t>(most / (run * patches.inner.count), 1));
  const int64_t inner_step = equal_piece(patches.inner.count, std::max<int64_t>(most / run, 1));
  const int64_t run_step = round_up(equal_piece(run, most), panels.format.group);
  int64_t done = 0;
  Patches piece = patches;
  for (int64_t outer = 0; outer < patches.outer.count; outer += outer_step) {
    piece.outer.count = std::min(outer_step, patches.outer.count - outer);
    for (int64_t inner = 0; inner < patches.inner.count; inner += inner_step) {
      piece.inner.count = std::min(inner_step, patches.inner.count - inner);
      for (int64_t k = 0; k < run; k += run_step) {
        const int64_t length = std::min(run_step, run - k);
        piece.run = length * staged_size;
        piece.data = patches.data + outer * patches.outer.stride + inner * patches.inner.stride + k * staged_size;
        const int64_t count = piece.outer.count * piece.inner.count * length;
        visit(piece, done, count);
        done += count;
      }
    }
  }
}

}  // namespace ferrule::cpu
