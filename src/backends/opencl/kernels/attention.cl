// Attention in one pass over the keys, with an online softmax, so that no score reaches global memory.
//
// The query heads that share a key-value head are neighbours, so their queries are simply more rows. A team of MEMBERS
// work-items, along dimension 0, has TILE_QUERIES of those rows. In each step, its members
//
//   1. score TILE_KEYS keys each,
//   2. agree on the largest score so far, and turn their scores into weights,
//   3. add the weighted values of all the step's keys to their own four columns of the results.
//
// A group has GROUP_TILES teams with other rows along dimension 1. Along dimension 2, SHARES teams take turns at the
// keys of the same rows, and merge their results at the end.

#define TEAMS (GROUP_TILES * SHARES)
#define STEP (MEMBERS * TILE_KEYS)
#define FOR_EACH_SCORE(i, j) FOR_EACH(i, TILE_QUERIES) FOR_EACH(j, TILE_KEYS)
#define AT(x, row, column) LOAD_ONE(x, ROW(x, row), column)

// The weight of a hidden key that gets none. Its value is then left out, since 0 times an infinity would be NaN.
#define NO_WEIGHT (-0.0f)

// The keys that a query at `place` sees. `band` is (queries, places seen before, places seen after, has positions).
INLINE int2 range_of(long place, int length, int4 band) {
  return (int2)(band.s1 < 0 ? 0 : (int)clamp(place - band.s1, 0L, (long)length),
                band.s2 < 0 ? length : (int)clamp(place + band.s2 + 1, 0L, (long)length));
}

// What the scores are measured from. Until there is a finite one, any number serves.
INLINE float origin_of(float largest) { return largest == -INFINITY ? 0 : largest; }

// Keys that hide behind a finite score have weights until a visible key dwarfs them, and must then leave no NaN behind.
INLINE float4 rescaled(float4 sums, float factor, float hidden_score) {
  return HIDES && factor == 0 && isfinite(hidden_score) ? (float4)0 : sums * factor;
}

INLINE float4 inside(float4 lanes, int column, int depth) {
  return RAGGED ? select((float4)0, lanes, lanes_from(column) < depth) : lanes;
}

INLINE float dot_add(float4 a, float4 b, float sum) {
  sum = multiply_add_one(a.s1, b.s1, multiply_add_one(a.s0, b.s0, sum));
  return multiply_add_one(a.s3, b.s3, multiply_add_one(a.s2, b.s2, sum));
}

// Each optional input is there, with its neutral value if the node lacks it.
kernel GROUP_ATTRIBUTES void attention(INPUT(q), INPUT(k), INPUT(v), INPUT(bias), INPUT(visible), INPUT(lengths),
                                       INPUT(positions), INPUT(sinks), OUTPUT, int rows_per_head, int tiles_per_head,
                                       int keys, int depth, int columns, int4 band, float scale, float softcap,
                                       float hidden_score, int zero_masked_rows, int zero_nan_weights) {
  local float largest_scores[TEAMS][MEMBERS][TILE_QUERIES] __attribute__((aligned(16)));
  local float weights[TEAMS][STEP][TILE_QUERIES] __attribute__((aligned(16)));
  const int member = get_local_id(0);
  const int share = get_local_id(2);
  const int team = share * GROUP_TILES + get_local_id(1);
  const int column = 4 * get_global_id(0);
  const int head = get_global_id(1) / tiles_per_head;
  const int first_row = get_global_id(1) % tiles_per_head * TILE_QUERIES;
  const int queries = band.s0;

  const int length = clamp((long)AT(lengths, head * rows_per_head, 0), 0L, (long)keys);
  const long first_place = band.s3 ? (long)AT(positions, head * rows_per_head, 0) : length - queries;
  int rows[TILE_QUERIES];
  int2 ranges[TILE_QUERIES];
  float largest[TILE_QUERIES], totals[TILE_QUERIES];
  float4 sums[TILE_QUERIES];
  FOR_EACH(i, TILE_QUERIES) {
    rows[i] = head * rows_per_head + min(first_row + i, rows_per_head - 1);
    ranges[i] = range_of(first_place + rows[i] % queries, length, band);
    largest[i] = share == 0 ? AT(sinks, rows[i], 0) : -INFINITY;
    totals[i] = exp(largest[i] - origin_of(largest[i]));
    sums[i] = 0;
  }

  // The whole group takes the same steps, over the keys that any of its rows can give a weight.
  const int group_first = first_row - get_local_id(1) * TILE_QUERIES;
  const int group_last = min(group_first + GROUP_TILES * TILE_QUERIES, rows_per_head) - 1;
  const bool spans_heads = group_first / queries != group_last / queries;
  const bool skips = BANDED && hidden_score == -INFINITY;
  const int begin = skips ? range_of(first_place + (spans_heads ? 0 : group_first % queries), length, band).s0 : 0;
  const int end =
      skips ? range_of(first_place + (spans_heads ? queries - 1 : group_last % queries), length, band).s1 : length;

  for (int group_key = begin; group_key < end; group_key += SHARES * STEP) {
    const int first_key = group_key + share * STEP;
    int own_keys[TILE_KEYS];
    FOR_EACH(j, TILE_KEYS) own_keys[j] = min(first_key + j * MEMBERS + member, end - 1);

    float scores[TILE_QUERIES][TILE_KEYS];
    FOR_EACH_SCORE(i, j) scores[i][j] = 0;
    for (int channel = 0; channel < depth && first_key < end; channel += 4) {
      float4 key[TILE_KEYS];
      FOR_EACH(j, TILE_KEYS) key[j] = inside(LOAD(k, ROW(k, head * keys + own_keys[j]), channel), channel, depth);
      FOR_EACH(i, TILE_QUERIES) {
        const float4 query = inside(LOAD(q, ROW(q, rows[i]), channel), channel, depth);
        FOR_EACH(j, TILE_KEYS) scores[i][j] = dot_add(query, key[j], scores[i][j]);
      }
    }
    uint hidden = 0;  // A bit for each score.
    FOR_EACH(i, TILE_QUERIES) {
      float own_largest = -INFINITY;
      FOR_EACH(j, TILE_KEYS) {
        const int key = own_keys[j];
        bool is_seen = !BANDED || (key >= ranges[i].s0 && key < ranges[i].s1);
        if (MASKED) is_seen &= AT(visible, rows[i], key) != 0;
        const float added = BIASED ? AT(bias, rows[i], key) : 0;
        float score = scale * scores[i][j];
        if (CAPPED) score = softcap * tanh(score / softcap);
        score = is_seen ? score + added : isinf(hidden_score) ? hidden_score : hidden_score + added;
        scores[i][j] = first_key + j * MEMBERS + member < end ? score : -INFINITY;
        hidden |= (uint)!is_seen << (i * TILE_KEYS + j);
        own_largest = fmax(own_largest, scores[i][j]);
      }
      largest_scores[team][member][i] = own_largest;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float before[TILE_QUERIES];
    FOR_EACH(i, TILE_QUERIES) before[i] = largest[i];
    for (int other = 0; other < MEMBERS; ++other) {
      FOR_EACH(i, TILE_QUERIES) largest[i] = fmax(largest[i], largest_scores[team][other][i]);
    }
    FOR_EACH(i, TILE_QUERIES) {
      const float factor = exp(before[i] - origin_of(largest[i]));
      totals[i] *= factor;
      sums[i] = rescaled(sums[i], factor, hidden_score);
      FOR_EACH(j, TILE_KEYS) {
        const float weight = exp(scores[i][j] - origin_of(largest[i]));
        const bool is_hidden = hidden >> (i * TILE_KEYS + j) & 1;
        weights[team][j * MEMBERS + member][i] = weight == 0 && is_hidden ? NO_WEIGHT : weight;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int key = 0; key < min(end - first_key, STEP); ++key) {
      const float4 value = LOAD(v, ROW(v, head * keys + first_key + key), min(column, (columns - 1) & ~3));
      FOR_EACH(i, TILE_QUERIES) {
        const float weight = weights[team][key][i];
        totals[i] += weight;
        if (!HIDES || as_uint(weight) != as_uint(NO_WEIGHT)) sums[i] = multiply_add((float4)weight, value, sums[i]);
      }
    }
  }

#if SHARES > 1
  local float4 shared_sums[TEAMS][MEMBERS];
  local float2 shared_states[TEAMS];
  FOR_EACH(i, TILE_QUERIES) {
    shared_sums[team][member] = sums[i];
    if (member == 0) shared_states[team] = (float2)(largest[i], totals[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int other = team + GROUP_TILES; other < TEAMS && share == 0; other += GROUP_TILES) {
      const float2 state = shared_states[other];
      const float origin = origin_of(fmax(largest[i], state.s0));
      const float own_factor = exp(largest[i] - origin);
      const float other_factor = exp(state.s0 - origin);
      largest[i] = fmax(largest[i], state.s0);
      totals[i] = totals[i] * own_factor + state.s1 * other_factor;
      sums[i] = rescaled(sums[i], own_factor, hidden_score) +
                rescaled(shared_sums[other][member], other_factor, hidden_score);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#endif

  if (share > 0 || column >= columns) return;
  FOR_EACH(i, TILE_QUERIES) {
    const bool sees_none = totals[i] == 0;
    const bool gives_zeros =
        (zero_masked_rows && sees_none) || (zero_nan_weights && (sees_none || isnan(totals[i]))) || length == 0;
    if (first_row + i < rows_per_head) EMIT(rows[i], column, gives_zeros ? (float4)0 : sums[i] / totals[i]);
  }
}
