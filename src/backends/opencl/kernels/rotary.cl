// Rotates the first `2 * pairs` columns of each row in pairs, and keeps the rest.
kernel void rotary(INPUT(x), INPUT(cosines), INPUT(sines), OUTPUT, int rows, int columns, int pairs, int interleaved) {
  const int column = 4 * get_global_id(0);
  const int row = get_global_id(1);
  if (column >= columns || row >= rows) return;
  const int start = ROW(x, row);

  float results[4];
  vstore4(LOAD(x, start, column), 0, results);
  for (int lane = 0; lane < 4 && column + lane < 2 * pairs; ++lane) {
    const int own = column + lane;
    const int pair = interleaved ? own / 2 : own % pairs;
    const bool is_first = interleaved ? own % 2 == 0 : own < pairs;
    const int distance = interleaved ? 1 : pairs;
    const float other = is_first ? -LOAD_ONE(x, start, own + distance) : LOAD_ONE(x, start, own - distance);
    results[lane] = results[lane] * LOAD_ONE(cosines, ROW(cosines, row), pair) +
                    other * LOAD_ONE(sines, ROW(sines, row), pair);
  }
  EMIT(row, column, vload4(0, results));
}
