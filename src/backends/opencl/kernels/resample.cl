// Resizes, pads, tiles or gathers along two neighbouring axes, as tables from the host say. The rows of `x` are
// [outer, y, x]. Each axis has `sizes` (input, output, taps for each output, first entry in the tables). Position -1
// stands for `fill`.
kernel void resample(INPUT(x), INPUT(positions), INPUT(weights), OUTPUT, int4 vertical, int4 horizontal, int rows,
                     int columns, float fill) {
  const int column = 4 * get_global_id(0);
  const int row = get_global_id(1);
  if (column >= columns || row >= rows) return;
  const int line = row / horizontal.s1;
  const int outer = line / vertical.s1;
  const int first_y = vertical.s3 + line % vertical.s1 * vertical.s2;
  const int first_x = horizontal.s3 + row % horizontal.s1 * horizontal.s2;

  float4 result = 0;
  for (int tap_y = first_y; tap_y < first_y + vertical.s2; ++tap_y) {
    const int y = LOAD_ONE(positions, ROW(positions, 0), tap_y);
    const float weight_y = LOAD_ONE(weights, ROW(weights, 0), tap_y);
    for (int tap_x = first_x; tap_x < first_x + horizontal.s2; ++tap_x) {
      const int source = LOAD_ONE(positions, ROW(positions, 0), tap_x);
      const float weight = weight_y * LOAD_ONE(weights, ROW(weights, 0), tap_x);
      if (y < 0 || source < 0) {
        result = fill;
      } else if (weight != 0) {  // So that an infinity does not turn its neighbours into NaN.
        result += weight * LOAD(x, ROW(x, (outer * vertical.s0 + y) * horizontal.s0 + source), column);
      }
    }
  }
  EMIT(row, column, result);
}
