# Builds kernel files for one instruction set, in a namespace of that name.
function(add_kernels isa)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "FILES;FLAGS")
  list(TRANSFORM _FILES REPLACE "(.+)" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/\\1.cpp")
  add_library(kernels_${isa} OBJECT ${_FILES})
  target_include_directories(kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(kernels_${isa} PRIVATE FERRULE_ISA=${isa})
  # Tiles stay in registers only if they are optimised, so that holds for debug builds too.
  target_compile_options(kernels_${isa} PRIVATE -O2 -fwrapv -fopenmp-simd -fno-math-errno -fno-exceptions
                                                -falign-loops=32 ${_FLAGS})
  target_sources(ferrule PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
  target_sources(ferrule_engine PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

# GCC interleaves independent chains of instructions only when asked to.
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/map.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

set(every_family float_dot integer_dot depthwise pooling winograd map rows move recurrent probe)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # The first scheduling pass hoists a tile's loads until its sums spill.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_kernels(neon FILES ${every_family} FLAGS ${neon})
  add_kernels(neondot FILES integer_dot half_dot byte_depthwise FLAGS ${neon} -march=armv8.2-a+dotprod+fp16)
  add_kernels(neoni8mm FILES integer_dot FLAGS ${neon} -march=armv8.2-a+dotprod+i8mm)
else()
  add_kernels(portable FILES ${every_family})
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(avx2 -march=x86-64-v3 -mtune=haswell)
  set(avx512 -march=x86-64-v4 -mtune=skylake-avx512 -mprefer-vector-width=512)
  add_kernels(avx2 FILES ${every_family} FLAGS ${avx2})
  add_kernels(avxvnni FILES integer_dot byte_depthwise FLAGS ${avx2} -mavxvnni)
  add_kernels(avx512 FILES ${every_family} FLAGS ${avx512})
  add_kernels(avx512vnni FILES integer_dot byte_depthwise FLAGS ${avx512} -mavx512vnni)
  add_kernels(avx512bf16 FILES half_dot FLAGS ${avx512} -mavx512bf16)
endif()
