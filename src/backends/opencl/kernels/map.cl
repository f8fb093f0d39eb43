// Copies a tensor, or starts a chain of elementwise operators that has no other kernel to join.
kernel void map(INPUT(x), OUTPUT, int rows, int columns) {
  const int column = 4 * get_global_id(0);
  const int row = get_global_id(1);
  if (column < columns && row < rows) EMIT(row, column, LOAD(x, ROW(x, row), column));
}
