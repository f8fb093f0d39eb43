# Vector code is built once for each instruction set of the target, in a namespace of that name. src/base/isa.cpp checks
# that the processor has all that these flags allow.
function(add_instruction_set isa)
  string(TOUPPER ${isa} part)
  if(DEFINED with_${part} AND NOT with_${part})
    return()
  endif()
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

# Zig takes neither -march nor -mtune.
if(FERRULE_ZIG)
  set(armv82 -mcpu=generic+v8_2a)
  set(fp16 fullfp16)
  set(level3 -mcpu=x86_64_v3)
  set(level4 -mcpu=x86_64_v4)
else()
  set(armv82 -march=armv8.2-a)
  set(fp16 fp16)
  set(level3 -march=x86-64-v3 -mtune=haswell)
  set(level4 -march=x86-64-v4 -mtune=skylake-avx512)
endif()

if(architecture STREQUAL aarch64)
  # The first scheduling pass hoists a tile's loads until its accumulators spill. Renaming frees the second to
  # interleave, which an in-order core needs.
  set(neon "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns;-frename-registers>")
  add_instruction_set(neon "${neon}")
  add_instruction_set(neondot "${neon}" ${armv82}+dotprod+${fp16})
  add_instruction_set(neoni8mm "${neon}" ${armv82}+dotprod+i8mm)
  add_instruction_set(neonbf16 "${neon}" ${armv82}+bf16)
else()
  add_instruction_set(portable)
endif()

if(architecture STREQUAL arm)
  # This NEON always flushes denormals, so GCC uses it for floats only under the first of these flags. The others take
  # back all else that it would allow.
  set(flushes -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros -ftrapping-math)
  add_instruction_set(neon32 -march=armv7-a -mfpu=neon "$<$<CXX_COMPILER_ID:GNU>:${flushes};-fno-schedule-insns>")
endif()

if(architecture STREQUAL x86_64)
  set(avx2 ${level3})
  set(avx512 ${level4} -mprefer-vector-width=512)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avxvnni ${avx2} -mavxvnni)
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512vnni ${avx512} -mavx512vnni)
  add_instruction_set(avx512bf16 ${avx512} -mavx512bf16)
endif()
