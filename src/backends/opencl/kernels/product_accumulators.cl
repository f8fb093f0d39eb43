// The sums of one work-item of product.cl, in three kinds of arithmetic.
//
// With HALVES, a chunk's products are added up as halves, and the chunks as floats, so the error does not grow with the
// depth. With DOT, the instruction multiplies the bytes as they are stored, and the zero points are seen to at the end:
//
//   sum((x - zx) * (w - zw))  =  sum(x * w)  -  zw * sum(x)  -  zx * sum(w - zw)
//
// The host has put the last term in `offsets`. All of it is exact, so the bits are those of the plain sum.

#define DOT_KHRONOS 1
#define DOT_ARM 2
#define DOT_NVIDIA 3

#if DOT == DOT_ARM
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

// Adds the products of four pairs of signed bytes.
INLINE int dot_add(int a, int b, int sum) {
#if DOT == DOT_KHRONOS
  return sum + dot_4x8packed_ss_int(as_uint(a), as_uint(b));
#elif DOT == DOT_ARM
  return sum + arm_dot(as_char4(a), as_char4(b));
#elif DOT == DOT_NVIDIA
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.s0 + products.s1 + products.s2 + products.s3;
#endif
}

#if HALVES
DEFINE_MULTIPLY_ADD(multiply_add_halves, half4)
#endif

#define FOR_EACH_SUM(i, v) FOR_EACH(i, TILE_PIXELS) FOR_EACH(v, TILE_VECTORS)

typedef struct {
  Number4 sums[TILE_PIXELS][TILE_VECTORS];
#if HALVES
  half4 of_chunk[TILE_PIXELS][TILE_VECTORS];
#elif DOT && ASYMMETRIC
  int of_inputs[TILE_PIXELS];
#endif
} Accumulators;

INLINE void start_sums(private Accumulators* own) {
  FOR_EACH_SUM(i, v) own->sums[i][v] = 0;
#if HALVES
  FOR_EACH_SUM(i, v) own->of_chunk[i][v] = 0;
#elif DOT && ASYMMETRIC
  FOR_EACH(i, TILE_PIXELS) own->of_inputs[i] = 0;
#endif
}

INLINE void accumulate(private Accumulators* own, private const Quad* inputs, int r, int v, Operands weights) {
  FOR_EACH(i, TILE_PIXELS) {
    const Quad x = inputs[i];
#if DOT
    const int4 sums = own->sums[i][v];
    own->sums[i][v] = (int4)(dot_add(x, weights.s0, sums.s0), dot_add(x, weights.s1, sums.s1),
                             dot_add(x, weights.s2, sums.s2), dot_add(x, weights.s3, sums.s3));
#if ASYMMETRIC
    if (v == 0) own->of_inputs[i] = dot_add(x, 0x01010101, own->of_inputs[i]);
#endif
#else
    const Operands channel = r == 0 ? x.s0000 : r == 1 ? x.s1111 : r == 2 ? x.s2222 : x.s3333;
#if HALVES
    own->of_chunk[i][v] = multiply_add_halves(channel, weights, own->of_chunk[i][v]);
#else
    own->sums[i][v] = MULTIPLY_ADD(channel, weights, own->sums[i][v]);
#endif
#endif
  }
}

INLINE void end_chunk(private Accumulators* own) {
#if HALVES
  FOR_EACH_SUM(i, v) {
    own->sums[i][v] += convert_float4(own->of_chunk[i][v]);
    own->of_chunk[i][v] = 0;
  }
#endif
}

INLINE void end_sums(WEIGHTS(GIVEN), Work work, private Accumulators* own) {
#if DOT
  FOR_EACH_SUM(i, v) {
    const int column = valid_column_of(work, v);
    own->sums[i][v] >>= 8 - PACKED_BITS;
#if ASYMMETRIC
    own->sums[i][v] -= LOAD(zero_points, ROW(zero_points, 0), column) * own->of_inputs[i];
#endif
    if (!SPLIT || get_local_id(2) == 0) own->sums[i][v] += LOAD(offsets, ROW(offsets, 0), column);
  }
#endif
}
