// What convolutions and matrix products add up in, and how they finish. The host defines INTEGER, REQUANTIZED and
// BIASED. Integer operands arrive with their zero points subtracted, so padding is 0 whatever the type.

#if INTEGER
typedef int Number;
typedef int4 Number4;
// The operands have 9 bits, and many GPUs multiply 24 bits several times faster than 32.
#define MULTIPLY_ADD(a, b, sum) mad24(a, b, sum)
#else
typedef float Number;
typedef float4 Number4;
#define MULTIPLY_ADD(a, b, sum) multiply_add(a, b, sum)
#endif

#if REQUANTIZED
// The formula of docs/quantization.md, to the bit: one exact sum, and one product that nothing is added to.
#define SUMS_OUTPUT INPUT(bias), INPUT(multipliers), int zero_point, int lowest, int highest, OUTPUT
#define FINISHED(column, sums)                                                                        \
  round_to_stored(convert_float4(convert_long4(sums) + LOAD(bias, ROW(bias, 0), column)) *            \
                      LOAD(multipliers, ROW(multipliers, 0), column),                                 \
                  zero_point, lowest, highest)
#elif BIASED
#define SUMS_OUTPUT INPUT(bias), OUTPUT
#define FINISHED(column, sums) ((sums) + LOAD(bias, ROW(bias, 0), column))
#else
#define SUMS_OUTPUT OUTPUT
#define FINISHED(column, sums) (sums)
#endif
