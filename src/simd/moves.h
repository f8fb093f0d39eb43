#pragma once

#include "simd/operands.h"

namespace ferrule {
enum class Isa;
}

// Copying, transposing and widening, which is most of what packing is.
namespace ferrule::simd {

/// Rows of 4-bit or 8-bit unsigned weights, widened to `weight * scale + offset`. A byte of 4-bit weights holds an even
/// row's in its low half and the next row's in its high half.
struct NarrowPanel {
  const uint8_t* weights;
  int bits;
  int64_t width;
  /// For each run of `block_rows` rows: `width` scales, then `width` offsets.
  const float* parameters;
  int64_t block_rows;
};

inline constexpr int kNibbleRun = 64;

struct MoveKernels {
  /// Copies rows of `bytes`, flipping the bits of `flip`, which repeats every two bytes.
  void (*copy_rows)(Source from, Target to, int64_t rows, int64_t bytes, uint16_t flip);
  /// From 8 bits to int16.
  void (*widen_rows)(Source from, Target to, int64_t rows, int64_t columns, Number number);
  /// Of elements of four bytes. `from` has `rows` rows.
  void (*transpose)(Source from, Target to, int64_t rows, int64_t columns);
  /// The same for elements of 1, 2, 4 or 8 bytes.
  void (*transpose_any)(Source from, Target to, int64_t rows, int64_t columns, int64_t size);
  /// The even elements of four bytes, `columns` of them from each row.
  void (*take_every_other)(Source from, Target to, int64_t rows, int64_t columns);
  void (*widen_panel)(const NarrowPanel& panel, int64_t first_row, int64_t rows, float* out);
  /// Between floats and Float16 or BFloat16. `count` is whole vectors, and narrowing is only for exact numbers.
  void (*widen_halves)(const std::byte* from, int64_t count, Number number, float* to);
  void (*narrow_halves)(const float* from, int64_t count, Number number, std::byte* to);
  /// Each run of bytes gives the signed numbers in its low halves, then those in its high halves. Runs are whole.
  void (*unpack_nibbles)(const std::byte* from, int64_t count, Number number, std::byte* to);
};

const MoveKernels& move_kernels(Isa isa);

}  // namespace ferrule::simd
