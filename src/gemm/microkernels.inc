// Every microkernel. The build, the dispatch, tests/gemm and bench/gemm_bench.cpp all read this list.
//
// A row's routines are `FILE_NAME`, which microkernels/FILE.cpp defines. `Format` and `Microkernel`, in microkernel.h,
// explain the columns. A cost is what two vector pipes can do, and half that for a GEMV, which waits for its loads.
//
// clang-format off
//          set         file      name        A         B         MR  NR  lanes  KR  layout        max M  cores  MACs a cycle
#if !defined(__aarch64__)
MICROKERNEL(portable,   f32,      gemm,       Float,    Float,    6,  8,  4,     1,  Panels,       kAnyM, Any,   8)
MICROKERNEL(portable,   f32,      gemv,       Float,    Float,    1,  8,  4,     1,  Panels,       1,     Any,   4)
MICROKERNEL(portable,   s16,      gemm,       Int16,    Int16,    6,  8,  4,     2,  Panels,       kAnyM, Any,   8)
MICROKERNEL(portable,   s16,      gemv,       Int16,    Int16,    1,  8,  4,     2,  Panels,       1,     Any,   4)
MICROKERNEL(portable,   s16_s8,   gemv,       Int16,    Int8,     1,  8,  4,     2,  Panels,       1,     Any,   4)
MICROKERNEL(portable,   unpacked, by_columns, Float,    Float,    1,  1,  1,     1,  ColumnMajor,  1,     Any,   2)
MICROKERNEL(portable,   unpacked, by_rows,    Float,    Float,    1,  1,  1,     1,  RowMajor,     1,     Any,   2)
#endif

#if defined(__x86_64__)
MICROKERNEL(avx2,       f32,      gemm,       Float,    Float,    6,  16, 8,     1,  Panels,       kAnyM, Any,   16)
MICROKERNEL(avx2,       f32,      gemv,       Float,    Float,    1,  16, 8,     1,  Panels,       1,     Any,   8)
MICROKERNEL(avx2,       s16,      gemm,       Int16,    Int16,    6,  16, 8,     2,  Panels,       kAnyM, Any,   16)
MICROKERNEL(avx2,       s16,      gemv,       Int16,    Int16,    1,  16, 8,     2,  Panels,       1,     Any,   8)
MICROKERNEL(avx2,       s16_s8,   gemv,       Int16,    Int8,     1,  16, 8,     2,  Panels,       1,     Any,   8)
MICROKERNEL(avx2,       s16_s8_few, rows,     Int16,    Int8,     6,  16, 8,     2,  Panels,       6,     Any,   14)
MICROKERNEL(avx2,       unpacked, by_columns, Float,    Float,    1,  1,  1,     1,  ColumnMajor,  1,     Any,   4)
MICROKERNEL(avx2,       unpacked, by_rows,    Float,    Float,    1,  1,  1,     1,  RowMajor,     1,     Any,   4)

MICROKERNEL(avxvnni,    s16,      gemm,       Int16,    Int16,    6,  16, 8,     2,  Panels,       kAnyM, Any,   32)
MICROKERNEL(avxvnni,    s16,      gemv,       Int16,    Int16,    1,  16, 8,     2,  Panels,       1,     Any,   16)
MICROKERNEL(avxvnni,    s16_s8,   gemv,       Int16,    Int8,     1,  16, 8,     2,  Panels,       1,     Any,   16)
MICROKERNEL(avxvnni,    s8,       gemm,       UInt8,    Int8,     6,  16, 8,     4,  Panels,       kAnyM, Any,   64)
MICROKERNEL(avxvnni,    s8,       gemv,       UInt8,    Int8,     1,  16, 8,     4,  Panels,       1,     Any,   32)

MICROKERNEL(avx512,     f32,      gemm,       Float,    Float,    6,  64, 16,    1,  Panels,       kAnyM, Any,   32)
MICROKERNEL(avx512,     f32,      gemv,       Float,    Float,    1,  64, 16,    1,  Panels,       1,     Any,   16)
MICROKERNEL(avx512,     s16,      gemm,       Int16,    Int16,    6,  64, 16,    2,  Panels,       kAnyM, Any,   32)
MICROKERNEL(avx512,     s16,      gemv,       Int16,    Int16,    1,  64, 16,    2,  Panels,       1,     Any,   16)
MICROKERNEL(avx512,     s16_s8,   gemv,       Int16,    Int8,     1,  64, 16,    2,  Panels,       1,     Any,   16)
MICROKERNEL(avx512,     unpacked, by_columns, Float,    Float,    1,  1,  1,     1,  ColumnMajor,  1,     Any,   8)
MICROKERNEL(avx512,     unpacked, by_rows,    Float,    Float,    1,  1,  1,     1,  RowMajor,     1,     Any,   8)

MICROKERNEL(avx512vnni, s16,      gemm,       Int16,    Int16,    6,  64, 16,    2,  Panels,       kAnyM, Any,   64)
MICROKERNEL(avx512vnni, s16,      gemv,       Int16,    Int16,    1,  64, 16,    2,  Panels,       1,     Any,   32)
MICROKERNEL(avx512vnni, s16_s8,   gemv,       Int16,    Int8,     1,  64, 16,    2,  Panels,       1,     Any,   32)
MICROKERNEL(avx512vnni, s8,       gemm,       UInt8,    Int8,     6,  64, 16,    4,  Panels,       kAnyM, Any,   128)
MICROKERNEL(avx512vnni, s8,       gemv,       UInt8,    Int8,     1,  64, 16,    4,  Panels,       1,     Any,   64)
MICROKERNEL(avx512bf16, half,     gemm,       BFloat16, BFloat16, 6,  64, 16,    2,  Panels,       kAnyM, Any,   64)
MICROKERNEL(avx512bf16, half,     gemv,       BFloat16, BFloat16, 1,  64, 16,    2,  Panels,       1,     Any,   32)
#endif

#if defined(__aarch64__)
MICROKERNEL(neon,       f32,      gemm,       Float,    Float,    6,  16, 4,     1,  Panels,       kAnyM, Any,   8)
MICROKERNEL(neon,       f32,      gemv,       Float,    Float,    1,  16, 4,     1,  Panels,       1,     Any,   4)
MICROKERNEL(neon,       s16,      gemm,       Int16,    Int16,    6,  16, 4,     2,  PlanarPanels, kAnyM, Any,   8)
MICROKERNEL(neon,       s16,      gemv,       Int16,    Int16,    1,  16, 4,     2,  PlanarPanels, 1,     Any,   4)
MICROKERNEL(neon,       s16_s8,   gemv,       Int16,    Int8,     1,  16, 4,     2,  PlanarPanels, 1,     Any,   4)
MICROKERNEL(neon,       unpacked, by_columns, Float,    Float,    1,  1,  1,     1,  ColumnMajor,  1,     Any,   2)
MICROKERNEL(neon,       unpacked, by_rows,    Float,    Float,    1,  1,  1,     1,  RowMajor,     1,     Any,   2)

MICROKERNEL(neondot,    s8,       gemm,       Int8,     Int8,     6,  16, 4,     4,  Panels,       kAnyM, Any,   32)
MICROKERNEL(neondot,    s8,       gemv,       Int8,     Int8,     1,  16, 4,     4,  Panels,       1,     Any,   16)
MICROKERNEL(neondot,    half,     gemm,       Float16,  Float16,  6,  16, 4,     2,  Panels,       kAnyM, Any,   16)
MICROKERNEL(neondot,    half,     gemv,       Float16,  Float16,  1,  16, 4,     2,  Panels,       1,     Any,   8)
MICROKERNEL(neoni8mm,   smmla,    gemm,       Int8,     Int8,     6,  16, 4,     8,  Panels,       kAnyM, Any,   64)
MICROKERNEL(neoni8mm,   smmla,    gemv,       Int8,     Int8,     1,  16, 4,     8,  Panels,       1,     Any,   32)
#endif
