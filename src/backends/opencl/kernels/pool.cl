// The maximum or, if the host defines AVERAGE, the average of each window. A work-item has four channels of one pixel.

#define TRANSPOSED 0
#define TILE_PIXELS 1
#include "window.cl"

// The taps that an average divides by. It never counts a window's overhang past the padding.
static inline int counted_taps(Slide slide, int output, bool counts_padding) {
  const int start = output * slide.stride - slide.pad_begin;
  const int begin = counts_padding ? -slide.pad_begin : 0;
  const int end = slide.input + (counts_padding ? slide.pad_end : 0);
  return min(ceil_div(max(end - start, 0), slide.dilation), slide.taps) -
         min(ceil_div(max(begin - start, 0), slide.dilation), slide.taps);
}

kernel void pool(INPUT(x), OUTPUT, int8 vertical, int8 horizontal, int pixels, int channels, int counts_padding) {
  const Slide down = as_slide(vertical);
  const Slide across = as_slide(horizontal);
  const int column = 4 * get_global_id(0);
  const int row = get_global_id(1);
  if (column >= channels || row >= pixels) return;
  const Tile pixel = tile_at(row, across.output, down, across);

  float4 result = AVERAGE ? 0.0f : -INFINITY;
  for (int tap_y = 0; tap_y < down.taps; ++tap_y) {
    const int y = source_of(down, pixel.y, tap_y);
    for (int tap_x = 0; y >= 0 && tap_x < across.taps; ++tap_x) {
      const int source = source_of(across, pixel.x, tap_x);
      if (source < 0) continue;
      const float4 values = LOAD(x, ROW(x, (pixel.image * down.input + y) * across.input + source), column);
      result = AVERAGE ? result + values : Max(result, values);
    }
  }
  if (AVERAGE) {
    const float taps = (float)counted_taps(down, pixel.y, counts_padding) * counted_taps(across, pixel.x, counts_padding);
    result /= fmax(taps, 1.0f);
  }
  EMIT(row, column, result);
}
