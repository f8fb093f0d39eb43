// Every microkernel. The build, the dispatch, tests/gemm and bench/gemm_bench.cpp all read this list.
//
// A row's routines are `FILE_NAME`, which microkernels/FILE.cpp defines. `Format` and `Microkernel`, in microkernel.h,
// explain the columns. A cost is what two vector pipes can do, and half that for a GEMV, which waits for its loads.
// A row for a kind of core replaces, on those cores, the row for any core that has the same format and max M.
// With weights in blocks, unpacking and scaling take their share: those of avx2 are measured, and the rest are estimates.
//
// clang-format off
//          set         file          name         A         B         MR NR  lanes KR  layout        max M  cores         MACs a cycle
#if !defined(__aarch64__)
MICROKERNEL(portable,   f32,          gemm,        Float,    Float,    6, 8,  4,    1,  Panels,       kAnyM, Any,          8)
MICROKERNEL(portable,   f32,          gemv,        Float,    Float,    1, 8,  4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(portable,   f32_half,     f16_gemv,    Float,    Float16,  1, 8,  4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(portable,   f32_half,     bf16_gemv,   Float,    BFloat16, 1, 8,  4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(portable,   s16,          gemm,        Int16,    Int16,    6, 8,  4,    2,  Panels,       kAnyM, Any,          8)
MICROKERNEL(portable,   s16,          gemv,        Int16,    Int16,    1, 8,  4,    2,  Panels,       1,     Any,          4)
MICROKERNEL(portable,   s16_s8,       gemv,        Int16,    Int8,     1, 8,  4,    2,  Panels,       1,     Any,          4)
MICROKERNEL(portable,   unpacked,     by_columns,  Float,    Float,    3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(portable,   unpacked,     f16_columns, Float,    Float16,  3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(portable,   unpacked,     s8_columns,  Float,    Int8,     3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(portable,   unpacked,     by_rows,     Float,    Float,    3, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(portable,   unpacked,     f16_rows,    Float,    Float16,  3, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(portable,   unpacked,     s8_rows,     Float,    Int8,     3, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(portable,   f64,          by_rows,     Float64,  Float64,  4, 1,  1,    1,  RowMajor,     kAnyM, Any,          3)
MICROKERNEL(portable,   blocks_s8,    gemm,        Int8,     UInt8,    4, 8,  8,    32, Blocks,       kAnyM, Any,          8)
MICROKERNEL(portable,   blocks_f32,   gemm,        Float,    UInt8,    4, 8,  8,    32, Blocks,       kAnyM, Any,          4)
#endif

#if FERRULE_WITH_AVX2
MICROKERNEL(avx2,       f32,          gemm,        Float,    Float,    6, 16, 8,    1,  Panels,       kAnyM, Any,          16)
MICROKERNEL(avx2,       f32,          gemv,        Float,    Float,    1, 16, 8,    1,  Panels,       1,     Any,          8)
MICROKERNEL(avx2,       f32_half,     f16_gemv,    Float,    Float16,  1, 16, 8,    1,  Panels,       1,     Any,          8)
MICROKERNEL(avx2,       f32_half,     bf16_gemv,   Float,    BFloat16, 1, 16, 8,    1,  Panels,       1,     Any,          8)
MICROKERNEL(avx2,       s16,          gemm,        Int16,    Int16,    6, 16, 8,    2,  Panels,       kAnyM, Any,          16)
MICROKERNEL(avx2,       s16,          gemv,        Int16,    Int16,    1, 16, 8,    2,  Panels,       1,     Any,          8)
MICROKERNEL(avx2,       s16_s8,       gemv,        Int16,    Int8,     1, 16, 8,    2,  Panels,       1,     Any,          8)
MICROKERNEL(avx2,       s16_s8_few,   rows,        Int16,    Int8,     6, 16, 8,    2,  Panels,       6,     Any,          14)
MICROKERNEL(avx2,       s8_pairs,     gemm,        UInt8,    Int8,     6, 16, 8,    16, Pairs,        kAnyM, Any,          19)
MICROKERNEL(avx2,       unpacked,     by_columns,  Float,    Float,    3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          12)
MICROKERNEL(avx2,       unpacked,     f16_columns, Float,    Float16,  3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          12)
MICROKERNEL(avx2,       unpacked,     s8_columns,  Float,    Int8,     3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          12)
MICROKERNEL(avx2,       unpacked,     by_rows,     Float,    Float,    3, 1,  1,    1,  RowMajor,     kAnyM, Any,          12)
MICROKERNEL(avx2,       unpacked,     f16_rows,    Float,    Float16,  3, 1,  1,    1,  RowMajor,     kAnyM, Any,          12)
MICROKERNEL(avx2,       unpacked,     s8_rows,     Float,    Int8,     3, 1,  1,    1,  RowMajor,     kAnyM, Any,          12)
MICROKERNEL(avx2,       f64,          by_rows,     Float64,  Float64,  4, 1,  1,    1,  RowMajor,     kAnyM, Any,          7)
MICROKERNEL(avx2,       blocks_s8,    gemm,        Int8,     UInt8,    4, 16, 16,   32, Blocks,       kAnyM, Any,          32)
MICROKERNEL(avx2,       blocks_f32,   gemm,        Float,    UInt8,    4, 16, 16,   32, Blocks,       kAnyM, Any,          14)
#endif

#if FERRULE_WITH_AVXVNNI
MICROKERNEL(avxvnni,    s16,          gemm,        Int16,    Int16,    6, 16, 8,    2,  Panels,       kAnyM, Any,          32)
MICROKERNEL(avxvnni,    s16,          gemv,        Int16,    Int16,    1, 16, 8,    2,  Panels,       1,     Any,          16)
MICROKERNEL(avxvnni,    s16_s8,       gemv,        Int16,    Int8,     1, 16, 8,    2,  Panels,       1,     Any,          16)
MICROKERNEL(avxvnni,    s8,           gemm,        UInt8,    Int8,     6, 16, 8,    4,  Panels,       kAnyM, Any,          64)
MICROKERNEL(avxvnni,    s8,           gemv,        UInt8,    Int8,     1, 16, 8,    4,  Panels,       1,     Any,          32)
MICROKERNEL(avxvnni,    blocks_s8,    gemm,        Int8,     UInt8,    4, 16, 16,   32, Blocks,       kAnyM, Any,          48)
#endif

#if FERRULE_WITH_AVX512
MICROKERNEL(avx512,     f32,          gemm,        Float,    Float,    6, 64, 16,   1,  Panels,       kAnyM, Any,          32)
MICROKERNEL(avx512,     f32,          gemv,        Float,    Float,    1, 64, 16,   1,  Panels,       1,     Any,          16)
MICROKERNEL(avx512,     f32_half,     f16_gemv,    Float,    Float16,  1, 64, 16,   1,  Panels,       1,     Any,          16)
MICROKERNEL(avx512,     f32_half,     bf16_gemv,   Float,    BFloat16, 1, 64, 16,   1,  Panels,       1,     Any,          16)
MICROKERNEL(avx512,     s16,          gemm,        Int16,    Int16,    6, 64, 16,   2,  Panels,       kAnyM, Any,          32)
MICROKERNEL(avx512,     s16,          gemv,        Int16,    Int16,    1, 64, 16,   2,  Panels,       1,     Any,          16)
MICROKERNEL(avx512,     s16_s8,       gemv,        Int16,    Int8,     1, 64, 16,   2,  Panels,       1,     Any,          16)
MICROKERNEL(avx512,     unpacked,     by_columns,  Float,    Float,    4, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          24)
MICROKERNEL(avx512,     unpacked,     f16_columns, Float,    Float16,  4, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          24)
MICROKERNEL(avx512,     unpacked,     s8_columns,  Float,    Int8,     4, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          24)
MICROKERNEL(avx512,     unpacked,     by_rows,     Float,    Float,    4, 1,  1,    1,  RowMajor,     kAnyM, Any,          24)
MICROKERNEL(avx512,     unpacked,     f16_rows,    Float,    Float16,  4, 1,  1,    1,  RowMajor,     kAnyM, Any,          24)
MICROKERNEL(avx512,     unpacked,     s8_rows,     Float,    Int8,     4, 1,  1,    1,  RowMajor,     kAnyM, Any,          24)
MICROKERNEL(avx512,     f64,          by_rows,     Float64,  Float64,  4, 1,  1,    1,  RowMajor,     kAnyM, Any,          14)
MICROKERNEL(avx512,     blocks_s8,    gemm,        Int8,     UInt8,    6, 32, 32,   32, Blocks,       kAnyM, Any,          56)
MICROKERNEL(avx512,     blocks_f32,   gemm,        Float,    UInt8,    6, 32, 32,   32, Blocks,       kAnyM, Any,          24)
#endif

#if FERRULE_WITH_AVX512VNNI
MICROKERNEL(avx512vnni, s16,          gemm,        Int16,    Int16,    6, 64, 16,   2,  Panels,       kAnyM, Any,          64)
MICROKERNEL(avx512vnni, s16,          gemv,        Int16,    Int16,    1, 64, 16,   2,  Panels,       1,     Any,          32)
MICROKERNEL(avx512vnni, s16_s8,       gemv,        Int16,    Int8,     1, 64, 16,   2,  Panels,       1,     Any,          32)
MICROKERNEL(avx512vnni, s8,           gemm,        UInt8,    Int8,     6, 64, 16,   4,  Panels,       kAnyM, Any,          128)
MICROKERNEL(avx512vnni, s8,           gemv,        UInt8,    Int8,     1, 64, 16,   4,  Panels,       1,     Any,          64)
MICROKERNEL(avx512vnni, blocks_s8,    gemm,        Int8,     UInt8,    6, 32, 32,   32, Blocks,       kAnyM, Any,          96)
#endif

#if FERRULE_WITH_AVX512BF16
MICROKERNEL(avx512bf16, bf16,         gemm,        BFloat16, BFloat16, 6, 64, 16,   2,  Panels,       kAnyM, FastBfloat16, 64)
MICROKERNEL(avx512bf16, bf16,         gemv,        BFloat16, BFloat16, 1, 64, 16,   2,  Panels,       1,     FastBfloat16, 32)
#endif

#if FERRULE_WITH_NEON32
MICROKERNEL(neon32,     f32,          gemm,        Float,    Float,    6, 8,  4,    1,  Panels,       kAnyM, Any,          8)
MICROKERNEL(neon32,     f32,          gemv,        Float,    Float,    1, 8,  4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(neon32,     s16,          gemm,        Int16,    Int16,    6, 8,  4,    2,  PlanarPanels, kAnyM, Any,          8)
MICROKERNEL(neon32,     s16,          gemv,        Int16,    Int16,    1, 8,  4,    2,  PlanarPanels, 1,     Any,          4)
MICROKERNEL(neon32,     s16_s8,       gemv,        Int16,    Int8,     1, 8,  4,    2,  PlanarPanels, 1,     Any,          4)
MICROKERNEL(neon32,     unpacked,     by_columns,  Float,    Float,    3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(neon32,     unpacked,     by_rows,     Float,    Float,    3, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(neon32,     f32_half,     f16_gemv,    Float,    Float16,  1, 8,  4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(neon32,     f32_half,     bf16_gemv,   Float,    BFloat16, 1, 8,  4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(neon32,     unpacked,     f16_columns, Float,    Float16,  3, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(neon32,     unpacked,     f16_rows,    Float,    Float16,  3, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(neon32,     blocks_s8,    gemm,        Int8,     UInt8,    4, 8,  8,    32, Blocks,       kAnyM, Any,          8)
MICROKERNEL(neon32,     blocks_f32,   gemm,        Float,    UInt8,    4, 8,  8,    32, Blocks,       kAnyM, Any,          4)
#endif

#if defined(__aarch64__)
MICROKERNEL(neon,       f32,          gemm,        Float,    Float,    6, 16, 4,    1,  Panels,       kAnyM, Any,          8)
MICROKERNEL(neon,       f32,          gemv,        Float,    Float,    1, 16, 4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(neon,       f32_in_order, a53,         Float,    Float,    6, 16, 4,    1,  Panels,       kAnyM, CortexA53,    8)
MICROKERNEL(neon,       f32_in_order, a55,         Float,    Float,    6, 16, 4,    1,  Panels,       kAnyM, CortexA55,    8)
MICROKERNEL(neon,       f32_half,     f16_gemv,    Float,    Float16,  1, 16, 4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(neon,       f32_half,     bf16_gemv,   Float,    BFloat16, 1, 16, 4,    1,  Panels,       1,     Any,          4)
MICROKERNEL(neon,       s16,          gemm,        Int16,    Int16,    6, 16, 4,    2,  PlanarPanels, kAnyM, Any,          8)
MICROKERNEL(neon,       s16,          gemv,        Int16,    Int16,    1, 16, 4,    2,  PlanarPanels, 1,     Any,          4)
MICROKERNEL(neon,       s16_in_order, a53,         Int16,    Int16,    6, 16, 4,    2,  PlanarPanels, kAnyM, CortexA53,    8)
MICROKERNEL(neon,       s16_in_order, a55,         Int16,    Int16,    6, 16, 4,    2,  PlanarPanels, kAnyM, CortexA55,    8)
MICROKERNEL(neon,       s16_s8,       gemv,        Int16,    Int8,     1, 16, 4,    2,  PlanarPanels, 1,     Any,          4)
MICROKERNEL(neon,       unpacked,     by_columns,  Float,    Float,    4, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(neon,       unpacked,     f16_columns, Float,    Float16,  4, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(neon,       unpacked,     s8_columns,  Float,    Int8,     4, 1,  1,    1,  ColumnMajor,  kAnyM, Any,          6)
MICROKERNEL(neon,       unpacked,     by_rows,     Float,    Float,    4, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(neon,       unpacked,     f16_rows,    Float,    Float16,  4, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(neon,       unpacked,     s8_rows,     Float,    Int8,     4, 1,  1,    1,  RowMajor,     kAnyM, Any,          6)
MICROKERNEL(neon,       f64,          by_rows,     Float64,  Float64,  4, 1,  1,    1,  RowMajor,     kAnyM, Any,          3)
MICROKERNEL(neon,       blocks_s8,    gemm,        Int8,     UInt8,    6, 8,  8,    32, Blocks,       kAnyM, Any,          12)
MICROKERNEL(neon,       blocks_f32,   gemm,        Float,    UInt8,    6, 8,  8,    32, Blocks,       kAnyM, Any,          6)
MICROKERNEL(neon,       blocks_f32,   a53,         Float,    UInt8,    6, 8,  8,    32, Blocks,       kAnyM, CortexA53,    6)
MICROKERNEL(neon,       blocks_f32,   a55,         Float,    UInt8,    6, 8,  8,    32, Blocks,       kAnyM, CortexA55,    6)
#endif

#if FERRULE_WITH_NEONDOT
MICROKERNEL(neondot,    s8,           gemm,        Int8,     Int8,     6, 16, 4,    4,  Panels,       kAnyM, Any,          32)
MICROKERNEL(neondot,    s8,           gemv,        Int8,     Int8,     1, 16, 4,    4,  Panels,       1,     Any,          16)
MICROKERNEL(neondot,    s8_in_order,  a55,         Int8,     Int8,     6, 16, 4,    4,  Panels,       kAnyM, CortexA55,    32)
MICROKERNEL(neondot,    f16,          gemm,        Float16,  Float16,  6, 32, 8,    1,  Panels,       kAnyM, Any,          16)
MICROKERNEL(neondot,    f16,          gemv,        Float16,  Float16,  1, 32, 8,    1,  Panels,       1,     Any,          8)
MICROKERNEL(neondot,    f16_in_order, a55,         Float16,  Float16,  5, 32, 8,    1,  Panels,       kAnyM, CortexA55,    16)
MICROKERNEL(neondot,    blocks_s8,    gemm,        Int8,     UInt8,    6, 8,  8,    32, Blocks,       kAnyM, Any,          24)
MICROKERNEL(neondot,    blocks_s8,    a55,         Int8,     UInt8,    6, 8,  8,    32, Blocks,       kAnyM, CortexA55,    24)
#endif

#if FERRULE_WITH_NEONI8MM
MICROKERNEL(neoni8mm,   smmla,        gemm,        Int8,     Int8,     6, 16, 4,    8,  Panels,       kAnyM, Any,          64)
MICROKERNEL(neoni8mm,   smmla,        gemv,        Int8,     Int8,     1, 16, 4,    8,  Panels,       1,     Any,          32)
MICROKERNEL(neoni8mm,   blocks_s8,    gemm,        Int8,     UInt8,    6, 8,  8,    32, Blocks,       kAnyM, Any,          36)
#endif

#if FERRULE_WITH_NEONBF16
MICROKERNEL(neonbf16,   bf16,         gemm,        BFloat16, BFloat16, 6, 16, 4,    4,  Panels,       kAnyM, FastBfloat16, 32)
MICROKERNEL(neonbf16,   bf16,         gemv,        BFloat16, BFloat16, 1, 16, 4,    4,  Panels,       1,     FastBfloat16, 16)
#endif
