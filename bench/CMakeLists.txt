file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE ferrule benchmark::benchmark_main)
endforeach()

target_sources(gemm_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests/gemm/problem.cpp)
target_include_directories(gemm_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)

add_executable(soak soak.cpp soak_models.cpp)
target_link_libraries(soak PRIVATE ferrule)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(hide_avx512 MODULE hide_avx512.cpp)
endif()
