# The share of the sanitizers' work that CI has time for. A whole instrumented build is the preset asan or tsan. Here
# only some sources are compiled again, and the linker takes those ahead of the library's own.

function(add_sanitized name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "FLAGS;SOURCES;TESTS")
  list(TRANSFORM _SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/)
  list(TRANSFORM _TESTS PREPEND ${PROJECT_SOURCE_DIR}/tests/)
  file(GLOB sources CONFIGURE_DEPENDS ${_SOURCES})
  file(GLOB tests CONFIGURE_DEPENDS ${_TESTS})

  add_library(${name}_objects OBJECT ${sources})
  target_include_directories(${name}_objects PRIVATE ${PROJECT_SOURCE_DIR}/src ${generated_headers})
  target_compile_options(${name}_objects PUBLIC -O0 -g1 ${_FLAGS})
  target_link_options(${name}_objects PUBLIC ${_FLAGS})
  target_link_libraries(${name}_objects PUBLIC ferrule PRIVATE protozero::protozero flatbuffers::headers)
  precompile(${name}_objects)

  add_executable(${name}_tests ${tests})
  target_link_libraries(${name}_tests PRIVATE ${name}_objects ferrule_test_support GTest::gtest_main)
  prepare_runtime_tests(${name}_tests)
  precompile(${name}_tests <random> <gtest/gtest.h>)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

add_sanitized(
  asan
  FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
  SOURCES base/*.cpp base/system/posix/*.cpp base/system/linux/*.cpp
          tensor/*.cpp formats/*/file/*.cpp formats/flat_table.cpp formats/armnn/records.cpp
          runtime/plan/*.cpp runtime/run/*.cpp runtime/model/*.cpp runtime/session/*.cpp
  TESTS tensor/*.cpp runtime/*.cpp runtime/linux/*.cpp)
add_sanitized(
  tsan
  FLAGS -fsanitize=thread
  SOURCES base/*.cpp base/system/posix/*.cpp base/system/linux/*.cpp
          runtime/run/*.cpp runtime/model/*.cpp runtime/session/*.cpp
  TESTS base/threads_test.cpp runtime/threads_test.cpp runtime/eventful_model.cpp runtime/intrusions.cpp
        runtime/linux/watch.cpp)

# .ci/run gives it the tests of bad files.
add_executable(ferrule_asan $<TARGET_OBJECTS:ferrule_cli>)
target_link_libraries(ferrule_asan PRIVATE asan_objects $<TARGET_PROPERTY:ferrule_cli,LINK_LIBRARIES>)
