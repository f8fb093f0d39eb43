// Convolutions, transposed ones and matrix products. A matrix is an image of one line, under a window of one tap.
//
// A work-item keeps TILE_PIXELS x TILE_VECTORS x 4 sums in registers. Neighbours along dimension 0 read neighbouring
// weights and the same inputs, so loads coalesce or broadcast, and no local memory is needed: on Mali that is no faster
// than the cache. Where there are too few tiles to fill the device, the host defines SPLIT, and the work-items along
// dimension 2 share the depth.
//
// The rows of `w` are [tap, depth], and its columns are the output channels. PADDED says whether a tap can miss.

#include "sums.cl"
#include "window.cl"

#define FOR_EACH_SUM(i, v) FOR_EACH(i, TILE_PIXELS) FOR_EACH(v, TILE_VECTORS)

// Adds one step along the depth, given each pixel's input.
#define ACCUMULATE(depth_index, input)                                                            \
  FOR_EACH(v, TILE_VECTORS) {                                                                     \
    const Number4 weights = LOAD(w, tap_weights + (depth_index) * w_row_distance, columns[v]);    \
    FOR_EACH(i, TILE_PIXELS) sums[i][v] = MULTIPLY_ADD((Number4)(input), weights, sums[i][v]);    \
  }

kernel void product(INPUT(x), INPUT(w), SUMS_OUTPUT, int8 vertical, int8 horizontal, int tiles, int groups, int depth,
                    int group_columns, int w_rows_per_image, int w_row_distance) {
  const Slide down = as_slide(vertical);
  const Slide across = as_slide(horizontal);
  const int blocks = ceil_div(group_columns, 4 * TILE_VECTORS);
  const bool is_spare = get_global_id(0) >= groups * blocks || get_global_id(1) >= tiles;
  // With SPLIT, spare work-items must reach the barrier, so they repeat the last one's work.
  if (!SPLIT && is_spare) return;
  const int block = min((int)get_global_id(0), groups * blocks - 1);
  const Tile tile = tile_at(min((int)get_global_id(1), tiles - 1), down, across);
  const int share = SPLIT ? get_local_id(2) : 0;
  const int shares = SPLIT ? get_local_size(2) : 1;

  const int group = block / blocks;
  const int first_channel = group * depth;
  const int first_column = group * group_columns + block % blocks * 4 * TILE_VECTORS;
  const int end_column = (group + 1) * group_columns;
  int columns[TILE_VECTORS];
  FOR_EACH(v, TILE_VECTORS) columns[v] = min(first_column + 4 * v, (end_column - 1) / 4 * 4);

  Number4 sums[TILE_PIXELS][TILE_VECTORS];
  FOR_EACH_SUM(i, v) sums[i][v] = 0;
  const int image_weights = ROW(w, tile.image * w_rows_per_image);
  for (int tap_y = 0; tap_y < down.taps; ++tap_y) {
    const int y = source_of(down, tile.y, tap_y);
    if (y < 0 || !is_in_phase(down, tile.y, tap_y)) continue;
    for (int tap_x = 0; tap_x < across.taps; ++tap_x) {
      if (!is_in_phase(across, tile.x, tap_x)) continue;
      const int tap_weights = image_weights + (tap_y * across.taps + tap_x) * depth * w_row_distance;
      int pixels[TILE_PIXELS];
      bool misses[TILE_PIXELS];
      FOR_EACH(i, TILE_PIXELS) {
        const int source = source_of(across, x_of(tile, i), tap_x);
        misses[i] = PADDED && source < 0;
        pixels[i] = ROW(x, (tile.image * down.input + y) * across.input + max(source, 0));
      }
      for (int k = 4 * share; k + 4 <= depth; k += 4 * shares) {
        Number4 inputs[TILE_PIXELS];
        FOR_EACH(i, TILE_PIXELS) {
          const Number4 loaded = LOAD(x, pixels[i], first_channel + k);
          inputs[i] = misses[i] ? (Number4)0 : loaded;
        }
        ACCUMULATE(k, inputs[i].s0)
        ACCUMULATE(k + 1, inputs[i].s1)
        ACCUMULATE(k + 2, inputs[i].s2)
        ACCUMULATE(k + 3, inputs[i].s3)
      }
      for (int k = depth / 4 * 4 + share; k < depth; k += shares) {
        Number inputs[TILE_PIXELS];
        FOR_EACH(i, TILE_PIXELS) inputs[i] = misses[i] ? 0 : LOAD_ONE(x, pixels[i], first_channel + k);
        ACCUMULATE(k, inputs[i])
      }
    }
  }

#if SPLIT
  local Number4 partial[TILE_PIXELS][TILE_VECTORS][LARGEST_GROUP];
  const int plane = get_local_size(0) * get_local_size(1);
  const int seat = get_local_id(1) * get_local_size(0) + get_local_id(0);
  FOR_EACH_SUM(i, v) partial[i][v][share * plane + seat] = sums[i][v];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (share > 0 || is_spare) return;
  for (int other = 1; other < shares; ++other) {
    FOR_EACH_SUM(i, v) sums[i][v] += partial[i][v][other * plane + seat];
  }
#endif

  FOR_EACH_SUM(i, v) {
    const int column = first_column + 4 * v;
    if (x_of(tile, i) < across.output && column < end_column) {
      EMIT(output_row(tile, i, down, across), column, FINISHED(column, sums[i][v]));
    }
  }
}
