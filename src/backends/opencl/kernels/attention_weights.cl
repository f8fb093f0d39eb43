// From the products of queries and keys to the weights, as Attention defines them. Each optional input is there, with
// its neutral value if the node lacks it. A hidden key that gets no weight gets -0, for attention_results.cl.

#include "team.cl"

// No multiply-add may be fused in one pass and not in another, or the largest score less itself would not be 0.
#pragma OPENCL FP_CONTRACT OFF
#define OF_ROW(x) LOAD_ONE(x, ROW(x, team.row), 0)
#define AT(x, column) LOAD(x, ROW(x, team.row), column)
// Of 0 or 1, the negation has no bit set or all.
#define SEEN(column) (-AT(visible, column) & in_range(lanes_from(column), begin, end))
#define SCORES(column) \
  score_of(scale * AT(products, column), AT(bias, column), SEEN(column), in_range(lanes_from(column), 0, length), softcap, hidden_score)

// All bits set where `begin <= place < end`.
static inline int4 in_range(int4 place, int begin, int end) { return (~(place - begin) & (place - end)) >> 31; }

static inline float4 score_of(float4 scaled, float4 bias, int4 seen, int4 in_use, float softcap, float hidden_score) {
  const float4 capped = softcap == 0 ? scaled : softcap * tanh(scaled / softcap);
  const float4 hidden = isinf(hidden_score) ? (float4)hidden_score : hidden_score + bias;
  return in_use ? (seen ? capped + bias : hidden) : (float4)(-INFINITY);
}

// `band` is (queries, places seen before a query, places seen after it, whether `positions` is given).
kernel void attention_weights(INPUT(products), INPUT(bias), INPUT(visible), INPUT(lengths), INPUT(positions),
                              INPUT(sinks), OUTPUT, int4 shape, int4 band, float scale, float softcap, float hidden_score,
                              int zero_masked_rows, int zero_nan_weights) {
  local float boards[2][LARGEST_GROUP];
  const Team team = join_team(shape);
  const int length = clamp((long)OF_ROW(lengths), 0L, (long)team.length);
  const long place = (band.s3 ? (long)OF_ROW(positions) : length - band.s0) + team.row % band.s0;
  const int begin = band.s1 < 0 ? 0 : clamp(place - band.s1, 0L, (long)length);
  const int end = band.s2 < 0 ? length : clamp(place + band.s2 + 1, 0L, (long)length);
  const float sink = OF_ROW(sinks);

  float4 own = sink;
  FOR_OWN_COLUMNS(column, team) own = Max(own, SCORES(column));
  const float largest = team_Max(team, own, boards[0]);
  own = 0;
  FOR_OWN_COLUMNS(column, team) own += exp(SCORES(column) - largest);
  const float sum = team_Add(team, own, boards[1]) + exp(sink - largest);

  if (team.is_spare) return;
  const bool gives_zeros = (zero_masked_rows && largest == -INFINITY) || (zero_nan_weights && isnan(sum)) || length == 0;
  FOR_OWN_COLUMNS(column, team) {
    const float4 weights = gives_zeros ? (float4)0 : exp(SCORES(column) - largest) / sum;
    EMIT(team.row, column, isequal(weights, (float4)0) & ~SEEN(column) ? (float4)(-0.0f) : weights);
  }
}
