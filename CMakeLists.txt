cmake_minimum_required(VERSION 3.25)
project(ferrule VERSION 0.1.0 LANGUAGES CXX)

option(FERRULE_BUILD_CLI "Build the ferrule command" ${PROJECT_IS_TOP_LEVEL})
option(FERRULE_BUILD_TESTS "Build the tests" OFF)
option(FERRULE_BUILD_BENCHMARKS "Build the benchmarks" ${FERRULE_BUILD_TESTS})
option(FERRULE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Only the kernels gain from -O3, and they ask for it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Contraction is off so that results do not depend on the compiler's choice: kernels ask for each fused multiply-add.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -ffp-contract=off
                    $<$<BOOL:${FERRULE_WERROR}>:-Werror>)

include(cmake/dependencies.cmake)
add_subdirectory(src)
if(FERRULE_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(FERRULE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(FERRULE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
