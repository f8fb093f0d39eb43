// The variant of product.cl that stages its operands in local memory. A group is GROUP_TILES rows of GROUP_COLUMNS
// work-items. Each row shares its inputs and each column its weights, so each element is loaded once for the group.
//
//                 weights   [ column 0 | column 1 | ... ]
//   inputs [ row 0 ]        [   item   |   item   | ... ]
//          [ row 1 ]        [   item   |   item   | ... ]
//
// The next chunk is fetched into registers while this one is multiplied, which hides the wait for global memory.

#define INPUT_SLOTS (TILE_PIXELS * QUADS)
#define WEIGHT_SLOTS (QUADS * QUAD_ROWS * TILE_VECTORS)
#define OWN_INPUTS ((INPUT_SLOTS + GROUP_COLUMNS - 1) / GROUP_COLUMNS)
#define OWN_WEIGHTS ((WEIGHT_SLOTS + GROUP_TILES - 1) / GROUP_TILES)

typedef struct {
  Quad inputs[GROUP_TILES][INPUT_SLOTS];          // A slot is [pixel, quad].
  Operands weights[WEIGHT_SLOTS][GROUP_COLUMNS];  // A slot is [quad, row, vector].
} Staged;

// One work-item's part of the next chunk, and where that chunk is.
typedef struct {
  Quad inputs[OWN_INPUTS];
  Operands weights[OWN_WEIGHTS];
  int pixels[OWN_INPUTS];
  int tap, chunk;
} Fetched;

// Where the slots do not go round evenly, some are fetched twice.
INLINE int input_slot(int n) { return (uint)(get_local_id(0) + n * GROUP_COLUMNS) % INPUT_SLOTS; }
INLINE int weight_slot(int n) { return (uint)(get_local_id(1) + n * GROUP_TILES) % WEIGHT_SLOTS; }

INLINE void fetch(GIVEN(x), WEIGHTS(GIVEN), Work work, private Fetched* next) {
  if (next->chunk == 0) {
    const int tap_y = next->tap / work.across.taps;
    const int tap_x = next->tap % work.across.taps;
    FOR_EACH(n, OWN_INPUTS) next->pixels[n] = pixel_at(PASS(x), work, input_slot(n) / QUADS, tap_y, tap_x);
  }
  const int first_quad = next->chunk * QUADS;
  FOR_EACH(n, OWN_INPUTS) next->inputs[n] = quad_at(PASS(x), work, next->pixels[n], first_quad + input_slot(n) % QUADS);
  FOR_EACH(n, OWN_WEIGHTS) {
    const int row = weight_slot(n) / TILE_VECTORS;
    next->weights[n] = weights_at(WEIGHTS(PASS), work, next->tap, first_quad + row / QUAD_ROWS, row % QUAD_ROWS,
                                  weight_slot(n) % TILE_VECTORS);
  }
  if (++next->chunk == chunks_of(work)) {
    next->chunk = 0;
    ++next->tap;
  }
}

INLINE void stage(private const Fetched* next, local Staged* staged) {
  const int column = get_local_id(0);
  const int row = get_local_id(1);
  FOR_EACH(n, OWN_INPUTS) {
    if (column + n * GROUP_COLUMNS < INPUT_SLOTS) staged->inputs[row][input_slot(n)] = next->inputs[n];
  }
  FOR_EACH(n, OWN_WEIGHTS) {
    if (row + n * GROUP_TILES < WEIGHT_SLOTS) staged->weights[weight_slot(n)][column] = next->weights[n];
  }
}

INLINE void add_products(GIVEN(x), WEIGHTS(GIVEN), Work work, private Accumulators* own, local Staged* staged) {
  Fetched next;
  next.tap = next.chunk = 0;
  fetch(PASS(x), WEIGHTS(PASS), work, &next);
  for (int left = work.down.taps * work.across.taps * chunks_of(work); left > 0; --left) {
    stage(&next, staged);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left > 1) fetch(PASS(x), WEIGHTS(PASS), work, &next);
    FOR_EACH(q, QUADS) {
      Quad inputs[TILE_PIXELS];
      FOR_EACH(i, TILE_PIXELS) inputs[i] = staged->inputs[get_local_id(1)][i * QUADS + q];
      FOR_EACH(r, QUAD_ROWS) FOR_EACH(v, TILE_VECTORS) {
        accumulate(own, inputs, r, v, staged->weights[(q * QUAD_ROWS + r) * TILE_VECTORS + v][get_local_id(0)]);
      }
    }
    end_chunk(own);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
