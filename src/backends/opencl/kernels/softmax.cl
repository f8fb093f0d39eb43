// The softmax of each row, or its logarithm. For attention, the host may define MASKED, and row `r` sees the first
// `r % queries + visible` columns.

#include "team.cl"

#if MASKED
#define MASK_AND_OUTPUT INPUT(mask), OUTPUT
#define MASK(column) LOAD(mask, ROW(mask, team.row), column)
#else
#define MASK_AND_OUTPUT OUTPUT
#define MASK(column) 0.0f
#endif

// No multiply-add may be fused in one pass and not in another, or the largest score less itself would not be 0.
#pragma OPENCL FP_CONTRACT OFF
#define SCORES(column) \
  (lanes_from(column) < seen ? beta * LOAD(x, start, column) + MASK(column) : (float4)(-INFINITY))

kernel void softmax(INPUT(x), MASK_AND_OUTPUT, int4 shape, float beta, int takes_logarithm, int queries, int visible,
                    int zeroes_blind_rows) {
  local float boards[2][LARGEST_GROUP];
  const Team team = join_team(shape);
  const int start = ROW(x, team.row);
  const int seen = min(team.row % queries + visible, team.length);

  float4 own = -INFINITY;
  FOR_OWN_COLUMNS(column, team) own = Max(own, SCORES(column));
  const float largest = team_Max(team, own, boards[0]);
  own = 0;
  FOR_OWN_COLUMNS(column, team) own += exp(SCORES(column) - largest);
  const float sum = team_Add(team, own, boards[1]);

  if (team.is_spare) return;
  const bool gives_zeros = zeroes_blind_rows && largest == -INFINITY;
  const float logarithm = log(sum);
  FOR_OWN_COLUMNS(column, team) {
    const float4 shifted = SCORES(column) - largest;
    EMIT(team.row, column, gives_zeros ? (float4)0 : takes_logarithm ? shifted - logarithm : exp(shifted) / sum);
  }
}
