// The variants of product.cl whose operands go from global memory or an image straight into registers.

#if SUBGROUPS
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

// A chunk of the tile's inputs is SLOTS quads, and each member of a subgroup loads one. Their pixels are the same,
// since the host makes a subgroup no more than a row of its group.
#define SLOTS (TILE_PIXELS * QUADS)

INLINE Quad broadcast(Quad own, int slot) {
#if DOT
  return sub_group_broadcast(own, slot);
#else
  return (Quad)(sub_group_broadcast(own.s0, slot), sub_group_broadcast(own.s1, slot), sub_group_broadcast(own.s2, slot),
                sub_group_broadcast(own.s3, slot));
#endif
}
#endif

INLINE void add_tap(GIVEN(x), WEIGHTS(GIVEN), Work work, int tap_y, int tap_x, private Accumulators* own) {
  const int tap = tap_y * work.across.taps + tap_x;
  int pixels[TILE_PIXELS];
  FOR_EACH(i, TILE_PIXELS) pixels[i] = pixel_at(PASS(x), work, i, tap_y, tap_x);
#if SUBGROUPS
  const int slot = get_sub_group_local_id() % SLOTS;
  const int own_pixel = pixel_at(PASS(x), work, slot / QUADS, tap_y, tap_x);
#endif
  const int shares = SPLIT ? get_local_size(2) : 1;
  for (int chunk = SPLIT ? get_local_id(2) : 0; chunk < chunks_of(work); chunk += shares) {
#if SUBGROUPS
    const Quad own_quad = quad_at(PASS(x), work, own_pixel, chunk * QUADS + slot % QUADS);
#endif
    FOR_EACH(q, QUADS) {
      const int quad = chunk * QUADS + q;
      Quad inputs[TILE_PIXELS];
      FOR_EACH(i, TILE_PIXELS) {
#if SUBGROUPS
        inputs[i] =
            SUBGROUP_SIZE >= SLOTS ? broadcast(own_quad, i * QUADS + q) : quad_at(PASS(x), work, pixels[i], quad);
#else
        inputs[i] = quad_at(PASS(x), work, pixels[i], quad);
#endif
      }
      FOR_EACH(r, QUAD_ROWS) FOR_EACH(v, TILE_VECTORS) {
        accumulate(own, inputs, r, v, weights_at(WEIGHTS(PASS), work, tap, quad, r, v));
      }
    }
    end_chunk(own);
  }
}

INLINE void add_products(GIVEN(x), WEIGHTS(GIVEN), Work work, private Accumulators* own) {
  for (int tap_y = 0; tap_y < work.down.taps; ++tap_y) {
    // The offsets of DOT count on every tap.
    if (!DOT && source_of(work.down, work.tile.y, tap_y) < 0) continue;
    if (!is_in_phase(work.down, work.tile.y, tap_y)) continue;
    for (int tap_x = 0; tap_x < work.across.taps; ++tap_x) {
      if (is_in_phase(work.across, work.tile.x, tap_x)) add_tap(PASS(x), WEIGHTS(PASS), work, tap_y, tap_x, own);
    }
  }
}
