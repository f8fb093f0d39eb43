// How kernels reach their tensors. Every program is this file and elementwise.cl, then a few generated lines that
// describe the operands and the fused operators, and then one kernel's file.
//
// A kernel sees a tensor of any type, rank and strides as rows and columns, and works on four columns at a time:
//   INPUT(x)                      declares the parameters of an input
//   PASS(x)                       hands them on to a function, which declares them with GIVEN(x)
//   ROW(x, row)                   is where a row starts
//   LOAD(x, start, column)        gives four columns from a multiple of four on; lanes past the row's end mean nothing
//   LOAD_ONE(x, start, column)    gives any one column
//   OUTPUT                        declares the parameters of the results and of the fused operators
//   EMIT(row, column, results)    applies the fused operators to four columns, and stores those that the row has

// Each operator of a fused chain rounds as it would alone, and each pass of a softmax gives the same scores. So only
// multiply_add may be contracted.
#pragma OPENCL FP_CONTRACT OFF

#define INPUT(x) x##_PARAMETERS(restrict)
#define GIVEN(x) x##_PARAMETERS()
#define PASS(x) x##_ARGUMENTS
#define ROW(x, row) x##_ROW(row)
#define LOAD(x, start, column) x##_MEANING(x##_LOAD(x, start, column))
#define LOAD_ONE(x, start, column) (x##_MEANING(LOAD_REPEATED(x, start, column)).s0)
#define STORE(x, start, column, lanes) x##_STORE(x, start, column, lanes)

// The host picks one of these for each operand, by its strides and alignment.
#define LOAD_ALIGNED(x, start, column) x##_READ4(x, (start) + x##_COLUMN(column))
#define LOAD_REPEATED(x, start, column) ((x##_LANES)(x##_READ(x, (start) + x##_COLUMN(column))))
#define LOAD_LANE(x, start, column) x##_READ(x, (start) + x##_COLUMN(min(column, x##_columns - 1)))
#define LOAD_SCATTERED(x, start, column)                                                                      \
  ((x##_LANES)(LOAD_LANE(x, start, column), LOAD_LANE(x, start, column + 1), LOAD_LANE(x, start, column + 2), \
               LOAD_LANE(x, start, column + 3)))

#define STORE_ALIGNED(x, start, column, lanes) x##_WRITE4(x, (start) + x##_COLUMN(column), lanes)
#define STORE_LANE(x, start, column, lane) \
  if (column < x##_columns) x##_WRITE(x, (start) + x##_COLUMN(column), lane)
#define STORE_SCATTERED(x, start, column, lanes) \
  STORE_LANE(x, start, column, lanes.s0);        \
  STORE_LANE(x, start, column + 1, lanes.s1);    \
  STORE_LANE(x, start, column + 2, lanes.s2);    \
  STORE_LANE(x, start, column + 3, lanes.s3)

// Elements of type `Stored` are held in registers as `Lane`. A cast pointer, unlike vload4, tells the compiler that the
// address is aligned, and so becomes one wide access.
#define DEFINE_ACCESS(Stored, Lane)                                                           \
  static inline Lane read_##Stored(global const Stored* p, int at) { return p[at]; }          \
  static inline void write_##Stored(global Stored* p, int at, Lane x) { p[at] = (Stored)x; }  \
  static inline Lane##4 read4_##Stored(global const Stored* p, int at) {                      \
    return convert_##Lane##4(*(global const Stored##4*)(p + at));                             \
  }                                                                                           \
  static inline void write4_##Stored(global Stored* p, int at, Lane##4 x) {                   \
    *(global Stored##4*)(p + at) = convert_##Stored##4(x);                                    \
  }
DEFINE_ACCESS(float, float)
DEFINE_ACCESS(char, int)
DEFINE_ACCESS(uchar, int)
DEFINE_ACCESS(short, int)
DEFINE_ACCESS(ushort, int)
DEFINE_ACCESS(int, int)
DEFINE_ACCESS(long, long)

// Every device can store halves, even one that cannot compute with them.
static inline float read_half(global const half* p, int at) { return vload_half(at, p); }
static inline void write_half(global half* p, int at, float x) { vstore_half_rte(x, at, p); }
static inline float4 read4_half(global const half* p, int at) { return vloada_half4(0, p + at); }
static inline void write4_half(global half* p, int at, float4 x) { vstorea_half4_rte(x, 0, p + at); }

// A bfloat16 is the upper half of a float. Only constants have that type.
typedef ushort bfloat;
static inline float read_bfloat(global const bfloat* p, int at) { return as_float((uint)p[at] << 16); }
static inline float4 read4_bfloat(global const bfloat* p, int at) { return as_float4(read4_ushort(p, at) << 16); }

// A constant may be read as an image, with four elements in each texel, to go through the texture cache.
#define read4_texel_float(image, at) read_imagef(image, (at) >> 2)
#define read4_texel_half(image, at) read_imagef(image, (at) >> 2)
#define read4_texel_int(image, at) read_imagei(image, (at) >> 2)
#define read4_texel_short(image, at) read_imagei(image, (at) >> 2)
#define read4_texel_ushort(image, at) as_int4(read_imageui(image, (at) >> 2))
#define read4_texel_bfloat(image, at) as_float4(read_imageui(image, (at) >> 2) << 16)

static inline float4 round_to_half(float4 x) {
  ushort4 bits;
  vstorea_half4_rte(x, 0, (private half*)&bits);
  return vloada_half4(0, (private const half*)&bits);
}

static inline float4 dequantize(int4 stored, float scale, int zero_point) {
  return convert_float4(stored - zero_point) * scale;
}

static inline float4 without_nan(float4 x) { return isnan(x) ? (float4)0 : x; }

// Rounds to even, and saturates. NaN gives the zero point.
static inline int4 round_to_stored(float4 steps, int zero_point, int lowest, int highest) {
  const float4 bounded = clamp(without_nan(steps), (float)(lowest - zero_point), (float)(highest - zero_point));
  return convert_int4(rint(bounded)) + zero_point;
}

static inline int ceil_div(int a, int b) { return (a + b - 1) / b; }
static inline int4 lanes_from(int column) { return column + (int4)(0, 1, 2, 3); }

// Loops over a tile must be unrolled, and functions of it inlined, for its arrays to stay in registers.
#define FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)
#define INLINE static inline __attribute__((always_inline))

#define DEFINE_MULTIPLY_ADD(name, Type)                \
  INLINE Type name(Type a, Type b, Type sum) {         \
    _Pragma("OPENCL FP_CONTRACT ON") return a * b + sum; \
  }
DEFINE_MULTIPLY_ADD(multiply_add, float4)
DEFINE_MULTIPLY_ADD(multiply_add_one, float)
