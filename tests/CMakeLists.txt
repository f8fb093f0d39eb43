file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "${other_systems}")
add_library(ferrule_test_support STATIC ${support_sources})
target_include_directories(ferrule_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ferrule_test_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ferrule_test_support PUBLIC GTest::gtest)
# Tests spend their time in the library, and compile several times faster unoptimised.
target_compile_options(ferrule_test_support PUBLIC -O0)
# The programs share its precompiled headers, for which they must all be compiled alike.
set_target_properties(ferrule_test_support PROPERTIES POSITION_INDEPENDENT_CODE OFF)
precompile(ferrule_test_support <random> <gtest/gtest.h>)

# One program for each layer, so that a change relinks little.
foreach(layer base gemm tensor graph ops formats passes partition backends runtime language random)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/tests/(formats/armnn|backends/opencl|backends/plugins)/|${other_systems}")
  if(sources)
    add_executable(${layer}_tests ${sources})
    target_link_libraries(${layer}_tests PRIVATE ferrule_test_support GTest::gtest_main
                                                 $<IF:$<IN_LIST:${layer},gemm$<SEMICOLON>backends$<SEMICOLON>random>,ferrule_engine,ferrule>)
    set_target_properties(${layer}_tests PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
      target_precompile_headers(${layer}_tests REUSE_FROM ferrule_test_support)
    endif()
    add_test(NAME ${layer} COMMAND ${layer}_tests)
  endif()
endforeach()

add_subdirectory(${PROJECT_SOURCE_DIR}/docs/generator docs)
add_subdirectory(formats/armnn)

find_package(OpenCL 1.2)
if(with_opencl AND OpenCL_FOUND)
  add_executable(opencl_tests backends/opencl/opencl_test.cpp backends/opencl/driver_test.cpp)
  set_target_properties(opencl_tests PROPERTIES ENABLE_EXPORTS ON)
  target_link_libraries(opencl_tests PRIVATE ferrule_test_support GTest::gtest_main ferrule OpenCL::OpenCL)
  add_dependencies(opencl_tests ferrule_opencl)
  add_test(NAME opencl COMMAND opencl_tests)
  set_tests_properties(opencl PROPERTIES ENVIRONMENT
                       "FERRULE_CACHE=${PROJECT_BINARY_DIR}/test-cache;POCL_WORK_GROUP_SPECIALIZATION=0")
endif()

ferrule_add_plugin(plain backends/plugins/plain.cpp)
target_compile_options(ferrule_plain PRIVATE -O0)
set_target_properties(ferrule_plain PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins)

function(prepare_runtime_tests target)
  # See runtime/linux/watch.cpp.
  if(NOT WIN32 AND NOT APPLE)
    target_link_options(${target} PRIVATE LINKER:--wrap=pthread_mutex_lock)
  endif()
  target_compile_definitions(${target} PRIVATE FERRULE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endfunction()
prepare_runtime_tests(runtime_tests)

if(FERRULE_BUILD_SANITIZED)
  add_subdirectory(sanitized)
endif()

# training/test_training.py runs it.
add_executable(train_digits ${PROJECT_SOURCE_DIR}/examples/train_digits.cpp)
target_link_libraries(train_digits PRIVATE ferrule)
