// Convolutions, transposed ones and matrix products, as one implicit GEMM. A matrix product is a convolution of one tap
// over one line of pixels.
//
// A work-item keeps TILE_PIXELS pixels by TILE_VECTORS vectors of four columns in registers. It goes along the depth a
// chunk at a time. A chunk is QUADS quads, and a quad is four neighbouring channels. The variants differ only in how
// the operands reach the registers:
//
//   registers    each work-item loads its own                                        product_direct.cl
//   images       the same, but the weights come through the texture cache            product_direct.cl
//   subgroups    a subgroup shares its pixels, and each member broadcasts one quad   product_direct.cl
//   local        a group copies a chunk of both operands into local memory           product_local.cl
//
// Dimension 0 of the grid runs along the columns and dimension 1 along the pixels. With SPLIT, the work-items along
// dimension 2 share out the chunks, and add up their sums in local memory.

#include "sums.cl"
#include "window.cl"
#include "product_operands.cl"
#include "product_accumulators.cl"
#if LOCAL
#include "product_local.cl"
#else
#include "product_direct.cl"
#endif

#if SPLIT
#define SPLIT_MEMORY , local Number4* partial
#else
#define SPLIT_MEMORY
#endif

kernel GROUP_ATTRIBUTES void product(INPUT(x), WEIGHTS(INPUT), SUMS_OUTPUT, int8 vertical, int8 horizontal, int tiles,
                                     int tiles_in_line, int groups, int depth, int group_columns, int blocks,
                                     int w_rows_per_image, int w_row_distance, int padding SPLIT_MEMORY) {
  const bool is_spare = get_global_id(0) >= groups * blocks || get_global_id(1) >= tiles;
  // Spare work-items that others wait for repeat the last one's work.
  if (is_spare && !(LOCAL || SUBGROUPS || SPLIT)) return;
  const int block = min((int)get_global_id(0), groups * blocks - 1);
  const int group = block / blocks;
  const int place = block % blocks;

  Work work;
  work.down = as_slide(vertical);
  work.across = as_slide(horizontal);
  work.tile = tile_at(min((int)get_global_id(1), tiles - 1), tiles_in_line, work.down, work.across);
  work.depth = depth;
  work.first_channel = group * depth;
  work.first_column =
      group * group_columns + 4 * (place / GROUP_COLUMNS * GROUP_COLUMNS * TILE_VECTORS + place % GROUP_COLUMNS);
  work.end_column = (group + 1) * group_columns;
  work.first_weight = ROW(w, work.tile.image * w_rows_per_image);
  work.w_row_distance = w_row_distance;
  work.padding = padding;

  Accumulators own;
  start_sums(&own);
#if LOCAL
  local Staged staged;
  add_products(PASS(x), WEIGHTS(PASS), work, &own, &staged);
#else
  add_products(PASS(x), WEIGHTS(PASS), work, &own);
#endif
  end_sums(WEIGHTS(PASS), work, &own);

#if SPLIT
  const int plane = get_local_size(0) * get_local_size(1);
  const int items = plane * get_local_size(2);
  const int seat = get_local_id(2) * plane + get_local_id(1) * get_local_size(0) + get_local_id(0);
  FOR_EACH_SUM(i, v) partial[(i * TILE_VECTORS + v) * items + seat] = own.sums[i][v];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (seat >= plane) return;
  for (int other = seat + plane; other < items; other += plane) {
    FOR_EACH_SUM(i, v) own.sums[i][v] += partial[(i * TILE_VECTORS + v) * items + other];
  }
#endif

  if (is_spare) return;
  // Compilers refuse to unroll a loop with a long chain in it, and would then keep all the sums in memory.
#define EMIT_VECTOR(i, v)                                                                                 \
  if (x_of(work.tile, i) < work.across.output && column_of(work, v) < work.end_column) {                  \
    const int column = column_of(work, v);                                                                \
    EMIT(output_row(work.tile, i, work.down, work.across), column, FINISHED(column, own.sums[i][v]));     \
  }
#if TILE_VECTORS == 1
#define EMIT_PIXEL(i) EMIT_VECTOR(i, 0)
#else
#define EMIT_PIXEL(i) EMIT_VECTOR(i, 0) EMIT_VECTOR(i, 1)
#endif
  EMIT_PIXEL(0)
#if TILE_PIXELS >= 4
  EMIT_PIXEL(1) EMIT_PIXEL(2) EMIT_PIXEL(3)
#endif
#if TILE_PIXELS == 8
  EMIT_PIXEL(4) EMIT_PIXEL(5) EMIT_PIXEL(6) EMIT_PIXEL(7)
#endif
}
