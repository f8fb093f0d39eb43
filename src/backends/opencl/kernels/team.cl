// A team is the work-items of a group that share one row. `shape` is (rows, length, members, interleaved). Members are
// neighbours if the row's elements are. Otherwise teams are interleaved, so that neighbours read neighbouring rows.

typedef struct {
  int row, length, member, members;
  // The first member's index in the group, and how far apart the members are.
  int first_seat, spacing;
  // A spare team repeats the last row, to reach the barriers, but must emit nothing.
  bool is_spare;
} Team;

static inline Team join_team(int4 shape) {
  const int seat = get_local_id(0);
  const int members = min(shape.s2, (int)get_local_size(0));
  const int teams = get_local_size(0) / members;
  const bool interleaved = shape.s3;
  const int index = interleaved ? seat % teams : seat / members;
  const int row = get_group_id(0) * teams + index;
  const Team team = {min(row, shape.s0 - 1),
                     shape.s1,
                     interleaved ? seat / teams : seat % members,
                     members,
                     interleaved ? index : index * members,
                     interleaved ? teams : 1,
                     row >= shape.s0};
  return team;
}

#define FOR_OWN_COLUMNS(column, team) \
  for (int column = 4 * team.member; column < team.length; column += 4 * team.members)

// Replaces the lanes past the end of the row.
static inline float4 within(Team team, int column, float4 values, float neutral) {
  return lanes_from(column) < team.length ? values : (float4)neutral;
}

// Defines team_Operator, which gives every member the total of all their lanes. Each call needs a `board` of its own,
// with LARGEST_GROUP places, which saves a second barrier.
#define DEFINE_TOTAL(Operator)                                                        \
  static inline float team_##Operator(Team team, float4 own, local float* board) {    \
    own = Operator(own, own.s2301);                                                   \
    board[get_local_id(0)] = Operator(own, own.s1032).s0;                             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                     \
    float4 total = board[team.first_seat];                                            \
    for (int other = 1; other < team.members; ++other) {                              \
      total = Operator(total, (float4)board[team.first_seat + other * team.spacing]); \
    }                                                                                 \
    return total.s0;                                                                  \
  }
DEFINE_TOTAL(Add)
DEFINE_TOTAL(Mul)
DEFINE_TOTAL(Min)
DEFINE_TOTAL(Max)
