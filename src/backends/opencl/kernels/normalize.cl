// Normalises each row, in two passes. The sums are of differences from the first element, so a large mean costs no
// precision.

#include "team.cl"

kernel void normalize_rows(INPUT(x), INPUT(scale), INPUT(bias), OUTPUT, int4 shape, float epsilon, int centers) {
  local float boards[2][LARGEST_GROUP];
  const Team team = join_team(shape);
  const int start = ROW(x, team.row);
  const float origin = centers ? LOAD_ONE(x, start, 0) : 0;

  float4 own = 0;
  if (centers) FOR_OWN_COLUMNS(column, team) own += within(team, column, LOAD(x, start, column) - origin, 0);
  const float mean = team_Add(team, own, boards[0]) / team.length;
  own = 0;
  FOR_OWN_COLUMNS(column, team) {
    const float4 centered = within(team, column, LOAD(x, start, column) - origin - mean, 0);
    own += centered * centered;
  }
  const float factor = rsqrt(team_Add(team, own, boards[1]) / team.length + epsilon);

  if (team.is_spare) return;
  FOR_OWN_COLUMNS(column, team) {
    const float4 normal = (LOAD(x, start, column) - origin - mean) * factor;
    EMIT(team.row, column, normal * LOAD(scale, ROW(scale, team.row), column) + LOAD(bias, ROW(bias, team.row), column));
  }
}
