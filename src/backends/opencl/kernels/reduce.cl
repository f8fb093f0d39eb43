// Reduces each row to one number. The host defines OPERATOR as Add, Mul, Min or Max, and LOG_SUM_EXP to go on from the
// maximum to that.

#include "team.cl"

#define PASTE(a, b) a##b
#define TEAM_TOTAL(Operator) PASTE(team_, Operator)

kernel void reduce(INPUT(x), OUTPUT, int4 shape, float neutral, float divisor) {
  local float boards[1 + LOG_SUM_EXP][LARGEST_GROUP];
  const Team team = join_team(shape);
  const int start = ROW(x, team.row);

  float4 own = neutral;
  FOR_OWN_COLUMNS(column, team) own = OPERATOR(own, within(team, column, LOAD(x, start, column), neutral));
  float total = TEAM_TOTAL(OPERATOR)(team, own, boards[0]);
#if LOG_SUM_EXP
  own = 0;
  FOR_OWN_COLUMNS(column, team) own += within(team, column, exp(LOAD(x, start, column) - total), 0);
  const float sum = team_Add(team, own, boards[1]);
  if (isfinite(total)) total += log(sum);
#endif
  if (team.member == 0 && !team.is_spare) EMIT(team.row, 0, (float4)(total / divisor));
}
