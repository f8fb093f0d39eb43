# Vector code is built once for each instruction set of the target, in a namespace of that name. src/base/isa.cpp checks
# that the processor has all that these flags allow.
function(add_instruction_set isa)
  add_library(kernels_${isa} OBJECT)
  target_include_directories(kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(kernels_${isa} PRIVATE FERRULE_ISA=${isa})
  # Tiles stay in registers only if they are optimised, so that holds for debug builds too.
  target_compile_options(kernels_${isa} PRIVATE -O2 -fwrapv -fopenmp-simd -fno-math-errno -fno-exceptions
                                                -falign-loops=32 ${ARGN})
  target_sources(ferrule PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
  target_sources(ferrule_engine PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

# Builds the FILES for each of the SETS that the target has.
function(add_kernels)
  cmake_parse_arguments(PARSE_ARGV 0 "" "" "" "SETS;FILES")
  foreach(isa ${_SETS})
    if(TARGET kernels_${isa})
      target_sources(kernels_${isa} PRIVATE ${_FILES})
    endif()
  endforeach()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # The first scheduling pass hoists a tile's loads until its accumulators spill. Renaming frees the second to
  # interleave, which an in-order core needs.
  set(neon "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns;-frename-registers>")
  add_instruction_set(neon "${neon}")
  add_instruction_set(neondot "${neon}" -march=armv8.2-a+dotprod+fp16)
  add_instruction_set(neoni8mm "${neon}" -march=armv8.2-a+dotprod+i8mm)
  add_instruction_set(neonbf16 "${neon}" -march=armv8.2-a+bf16)
else()
  add_instruction_set(portable)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch64)" AND CMAKE_SIZEOF_VOID_P EQUAL 4)
  # This NEON always flushes denormals, so GCC uses it for floats only under the first of these flags. The others take
  # back all else that it would allow.
  set(flushes -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros -ftrapping-math)
  add_instruction_set(neon32 -march=armv7-a -mfpu=neon "$<$<CXX_COMPILER_ID:GNU>:${flushes};-fno-schedule-insns>")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(avx2 -march=x86-64-v3 -mtune=haswell)
  set(avx512 -march=x86-64-v4 -mtune=skylake-avx512 -mprefer-vector-width=512)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avxvnni ${avx2} -mavxvnni)
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512vnni ${avx512} -mavx512vnni)
  add_instruction_set(avx512bf16 ${avx512} -mavx512bf16)
endif()
