// Writes new rows into a KV cache. The rows of `x` are [batch, head, new row], and each head of the results has `room`.
// A kernel cannot fail, so it raises a flag that the host reads after the run: see Fault in command_list.h.
kernel void update_cache(INPUT(x), INPUT(starts), INPUT(in_use), OUTPUT, global int* faults, int faults_offset,
                         int rows, int columns, int new_rows, int room) {
  const int column = 4 * get_global_id(0);
  const int row = get_global_id(1);
  if (column >= columns || row >= rows) return;
  const long start = LOAD_ONE(starts, ROW(starts, row), 0);
  const long end = clamp((long)LOAD_ONE(in_use, ROW(in_use, 0), 0), 0L, (long)room);
  if (start < 0 || start > end - new_rows) {
    faults[faults_offset + ROWS_DO_NOT_FIT] = 1;
    return;
  }
#if TO_HALVES
  if (any(!isfinite(round_to_half(LOAD(x, ROW(x, row), column))) && lanes_from(column) < columns)) {
    faults[faults_offset + CACHE_OVERFLOWED] = 1;
  }
#endif
  EMIT(row / new_rows * room + (int)start + row % new_rows, column, LOAD(x, ROW(x, row), column));
}
