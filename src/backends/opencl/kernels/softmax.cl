// The softmax of each row, or its logarithm.

#include "team.cl"

#define SCORES(column) within(team, column, beta * LOAD(x, start, column), -INFINITY)

kernel void softmax(INPUT(x), OUTPUT, int4 shape, float beta, int takes_logarithm) {
  local float boards[2][LARGEST_GROUP];
  const Team team = join_team(shape);
  const int start = ROW(x, team.row);

  float4 own = -INFINITY;
  FOR_OWN_COLUMNS(column, team) own = Max(own, SCORES(column));
  const float largest = team_Max(team, own, boards[0]);
  own = 0;
  FOR_OWN_COLUMNS(column, team) own += exp(SCORES(column) - largest);
  const float sum = team_Add(team, own, boards[1]);

  if (team.is_spare) return;
  const float logarithm = log(sum);
  FOR_OWN_COLUMNS(column, team) {
    const float4 shifted = SCORES(column) - largest;
    EMIT(team.row, column, takes_logarithm ? shifted - logarithm : exp(shifted) / sum);
  }
}
