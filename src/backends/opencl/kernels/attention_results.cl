// Hands on the product of the weights and the values. That has multiplied hidden values by 0, which makes NaN of a NaN
// or an infinity. So results that are not finite are summed again, without the keys whose weight is -0.
kernel void attention_results(INPUT(sums), INPUT(weights), INPUT(values), OUTPUT, int rows, int columns, int keys,
                              int rows_per_head) {
  const int column = 4 * get_global_id(0);
  const int row = get_global_id(1);
  if (column >= columns || row >= rows) return;

  float4 results = LOAD(sums, ROW(sums, row), column);
  if (any(!isfinite(results) && lanes_from(column) < columns)) {
    results = 0;
    for (int key = 0; key < keys; ++key) {
      const float weight = LOAD_ONE(weights, ROW(weights, row), key);
      const int value_row = row / rows_per_head * keys + key;
      if (as_uint(weight) != 0x80000000) results += weight * LOAD(values, ROW(values, value_row), column);
    }
  }
  EMIT(row, column, results);
}
