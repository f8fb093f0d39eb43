// How product.cl reads a quad of one pixel, and the weights that meet it.
//
// The rows of `w` are [tap, depth], and its columns are the output channels. With PACKED_BITS of 4 or 8, they are
// [tap, quad], and an element holds a quad's four signed weights, the first in its lowest bits:
//
//   8 bits, in an int:    | k + 3 | k + 2 | k + 1 | k |        4 bits, in a ushort: the same, half as wide
//
// `zero_points` and `scales` have a row for each block of BLOCK_QUADS quads, or one row if that is 0.
// PADDED says whether a tap can miss, and RAGGED whether the last chunk goes past the depth.

#if HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define as_operands convert_half4
typedef half4 Operands;
#else
#define as_operands
typedef Number4 Operands;
#endif

// A dot-product instruction takes a quad of bytes at once. Otherwise a quad meets four rows of weights in turn.
#if DOT
#define QUAD_ROWS 1
typedef int Quad;
#else
#define QUAD_ROWS 4
typedef Operands Quad;
#endif

#if DOT
#define WEIGHTS(EACH) EACH(w), EACH(zero_points), EACH(offsets)
#elif SCALED
#define WEIGHTS(EACH) EACH(w), EACH(zero_points), EACH(scales)
#elif PACKED_BITS
#define WEIGHTS(EACH) EACH(w), EACH(zero_points)
#else
#define WEIGHTS(EACH) EACH(w)
#endif

// One work-item's part of the product.
typedef struct {
  Slide down, across;
  Tile tile;
  int depth, first_channel, first_column, end_column;
  int first_weight, w_row_distance;
  // With DOT: four signed bytes that stand for zeros.
  int padding;
} Work;

INLINE int chunks_of(Work work) { return ceil_div(work.depth, 4 * QUADS); }

// The vectors of GROUP_COLUMNS neighbours are interleaved, so that together they load and store whole cache lines.
INLINE int column_of(Work work, int v) { return work.first_column + 4 * GROUP_COLUMNS * v; }
INLINE int valid_column_of(Work work, int v) { return min(column_of(work, v), (work.end_column - 1) & ~3); }

// Where the input starts that a tap of pixel `i` falls on; -1 in the padding.
INLINE int pixel_at(GIVEN(x), Work work, int i, int tap_y, int tap_x) {
  const int y = source_of(work.down, work.tile.y, tap_y);
  const int source = source_of(work.across, x_of(work.tile, i), tap_x);
  if (PADDED && (y < 0 || source < 0)) return -1;
  return ROW(x, (work.tile.image * work.down.input + y) * work.across.input + max(source, 0));
}

INLINE int valid_quad(Work work, int quad) { return RAGGED ? min(quad, (work.depth - 1) / 4) : quad; }

// Channels past the depth are 0.
INLINE Quad quad_at(GIVEN(x), Work work, int pixel, int quad) {
  const int channel = work.first_channel + 4 * valid_quad(work, quad);
  const int4 is_inside = lanes_from(4 * quad) < work.depth;
#if DOT
  const int bytes = PADDED && pixel < 0 ? work.padding : as_int(convert_char4(LOAD(x, pixel, channel))) ^ SIGN_FLIP;
  return RAGGED ? bytes & as_int(convert_char4(is_inside)) : bytes;
#else
  const Number4 channels = PADDED && pixel < 0 ? (Number4)0 : LOAD(x, pixel, channel);
  return as_operands(RAGGED ? select((Number4)0, channels, is_inside) : channels);
#endif
}

// Vector `v` of the weights for row `r` of a quad. Packed ones are loaded again for each row, which compilers see.
INLINE Operands weights_at(WEIGHTS(GIVEN), Work work, int tap, int quad, int r, int v) {
  const int column = valid_column_of(work, v);
#if PACKED_BITS
  const int row = tap * ceil_div(work.depth, 4) + valid_quad(work, quad);
#else
  const int row = tap * work.depth + (RAGGED ? min(4 * quad + r, work.depth - 1) : 4 * quad + r);
#endif
  const w_LANES loaded = LOAD(w, work.first_weight + row * work.w_row_distance, column);

#if DOT && PACKED_BITS == 4
  // Each weight goes into the upper half of a byte, which keeps its sign. end_sums divides by 16.
  const int4 pairs = (loaded | loaded << 8) & 0x00FF00FF;
  return ((pairs | pairs << 4) & 0x0F0F0F0F) << 4;
#elif DOT
  return loaded;
#else
#if PACKED_BITS
  w_LANES stored = loaded << (32 - PACKED_BITS * (r + 1)) >> (32 - PACKED_BITS);
#else
  w_LANES stored = loaded;
#endif
  const int block = BLOCK_QUADS ? (uint)valid_quad(work, quad) / max(BLOCK_QUADS, 1) : 0;
#if ASYMMETRIC
  stored -= LOAD(zero_points, ROW(zero_points, block), column);
#endif
#if SCALED
  const Number4 weights = convert_float4(stored) * LOAD(scales, ROW(scales, block), column);
#else
  const Number4 weights = stored;
#endif
  // An infinite weight would not vanish with its input.
  return as_operands(RAGGED && 4 * quad + r >= work.depth ? (Number4)0 : weights);
#endif
}
