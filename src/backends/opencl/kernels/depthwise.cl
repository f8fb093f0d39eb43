// Convolutions, and transposed ones, whose groups are too narrow for product.cl. A work-item computes four channels of
// TILE_PIXELS pixels, and loads each weight once for all of them.
//
// The rows of `w` are [tap, depth], and its columns are the output channels. ONE_TO_ONE says that each group is one
// input channel and one output channel, so that four inputs are one load.

#include "sums.cl"
#include "window.cl"

#if ONE_TO_ONE
#define LOAD_INPUTS(pixel, k) LOAD(x, pixel, column)
#else
#define LOAD_INPUTS(pixel, k)                                                                \
  (Number4)(LOAD_ONE(x, pixel, channels.s0 + k), LOAD_ONE(x, pixel, channels.s1 + k), \
            LOAD_ONE(x, pixel, channels.s2 + k), LOAD_ONE(x, pixel, channels.s3 + k))
#endif

kernel void depthwise(INPUT(x), INPUT(w), SUMS_OUTPUT, int8 vertical, int8 horizontal, int tiles,
                      int tiles_in_line, int groups, int depth, int group_columns) {
  const Slide down = as_slide(vertical);
  const Slide across = as_slide(horizontal);
  const int column = 4 * get_global_id(0);
  if (column >= groups * group_columns || get_global_id(1) >= tiles) return;
  const Tile tile = tile_at(get_global_id(1), tiles_in_line, down, across);
  const int4 channels = min(lanes_from(column) / group_columns, (int4)(groups - 1)) * depth;

  Number4 sums[TILE_PIXELS];
  FOR_EACH(i, TILE_PIXELS) sums[i] = 0;
  for (int tap_y = 0; tap_y < down.taps; ++tap_y) {
    const int y = source_of(down, tile.y, tap_y);
    if (y < 0 || !is_in_phase(down, tile.y, tap_y)) continue;
    for (int tap_x = 0; tap_x < across.taps; ++tap_x) {
      if (!is_in_phase(across, tile.x, tap_x)) continue;
      for (int k = 0; k < (ONE_TO_ONE ? 1 : depth); ++k) {
        const Number4 weights = LOAD(w, ROW(w, (tap_y * across.taps + tap_x) * depth + k), column);
        FOR_EACH(i, TILE_PIXELS) {
          const int source = source_of(across, x_of(tile, i), tap_x);
          const int pixel = ROW(x, (tile.image * down.input + y) * across.input + max(source, 0));
          const Number4 inputs = LOAD_INPUTS(pixel, k);
          sums[i] = MULTIPLY_ADD(source < 0 ? (Number4)0 : inputs, weights, sums[i]);
        }
      }
    }
  }
  FOR_EACH(i, TILE_PIXELS) {
    if (x_of(tile, i) < across.output) EMIT(output_row(tile, i, down, across), column, FINISHED(column, sums[i]));
  }
}
