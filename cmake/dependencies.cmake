# Each dependency comes from the system if it is there, and from a pinned release otherwise.

include(FetchContent)
find_package(Threads REQUIRED)
string(REGEX MATCH "(^| )-static( |$)" is_static "${CMAKE_EXE_LINKER_FLAGS}")

# Defines `target` for a library that is used through its headers alone. Searching for the header, not for a CMake
# package, lets a cross build use the host's copy. `folder` is where the release keeps its headers.
function(ferrule_header_library target header url folder)
  if(TARGET ${target})
    return()
  endif()
  string(REGEX REPLACE "::.*" "" name ${target})
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name} CMAKE_FIND_ROOT_PATH_BOTH)
  if(NOT ${name}_INCLUDE_DIR)
    # SOURCE_SUBDIR names no folder, so that the release's own build stays out of ours.
    FetchContent_Declare(${name} URL ${url} SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(${name})
    FetchContent_GetProperties(${name} SOURCE_DIR source)
    set(${name}_INCLUDE_DIR ${source}/${folder})
  endif()
  set(headers ${${name}_INCLUDE_DIR})
  # The rest of the host's /usr/include would hide the target's own C library.
  if(CMAKE_CROSSCOMPILING AND headers STREQUAL /usr/include)
    string(REGEX REPLACE "/.*" "" own ${header})
    set(headers ${PROJECT_BINARY_DIR}/host_headers)
    file(MAKE_DIRECTORY ${headers})
    file(CREATE_LINK /usr/include/${own} ${headers}/${own} SYMBOLIC)
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${headers})
endfunction()

ferrule_header_library(protozero::protozero protozero/pbf_reader.hpp
                       https://github.com/mapbox/protozero/archive/v1.7.1.tar.gz include)
ferrule_header_library(flatbuffers::headers flatbuffers/flatbuffers.h
                       https://github.com/google/flatbuffers/archive/v2.0.8.tar.gz include)

if(FERRULE_BUILD_CLI)
  ferrule_header_library(CLI11::CLI11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11/archive/v2.1.2.tar.gz include)
  ferrule_header_library(nlohmann_json::nlohmann_json nlohmann/json.hpp
                         https://github.com/nlohmann/json/archive/v3.11.2.tar.gz include)
  ferrule_header_library(stb::stb stb_image_resize.h https://github.com/nothings/stb/archive/8b5f1f3.tar.gz .)

  # The compiled fmt saves seconds in each file that uses it. Clang mangles one of its names as GCC does not.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    find_package(fmt 9 QUIET)
  endif()
  if(NOT TARGET fmt::fmt)
    ferrule_header_library(fmt::fmt fmt/core.h https://github.com/fmtlib/fmt/archive/9.1.0.tar.gz include)
    target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
  endif()

  include(cmake/file_libraries.cmake)
endif()

# The plug-in finds OpenCL's library when it runs, so it needs only the headers. A static program cannot load it.
set(with_opencl FALSE)
if(FERRULE_BUILD_OPENCL STREQUAL AUTO)
  find_path(opencl_INCLUDE_DIR CL/cl.h CMAKE_FIND_ROOT_PATH_BOTH)
  if(opencl_INCLUDE_DIR AND NOT is_static)
    set(with_opencl TRUE)
  endif()
elseif(FERRULE_BUILD_OPENCL)
  set(with_opencl TRUE)
endif()
if(with_opencl)
  ferrule_header_library(opencl::headers CL/cl.h https://github.com/KhronosGroup/OpenCL-Headers/archive/v2023.02.06.tar.gz .)
endif()

# nanobind and NumPy come from the Python that the package is built for.
set(with_python FALSE)
if(FERRULE_BUILD_PYTHON AND (NOT FERRULE_BUILD_PYTHON STREQUAL AUTO OR (FERRULE_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)))
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
  if(Python_FOUND)
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_package(nanobind CONFIG QUIET CMAKE_FIND_ROOT_PATH_BOTH)
    set(with_python ${nanobind_FOUND})
  endif()
  if(NOT with_python AND NOT FERRULE_BUILD_PYTHON STREQUAL AUTO)
    message(FATAL_ERROR "The Python package needs Python 3.11 or later, with its headers, numpy and nanobind")
  endif()
endif()

if(FERRULE_BUILD_TESTS)
  # Debian ships GoogleTest's source, which serves a cross build.
  if(CMAKE_CROSSCOMPILING AND EXISTS /usr/src/googletest)
    set(FETCHCONTENT_SOURCE_DIR_GTEST /usr/src/googletest)
  endif()
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(GTest URL https://github.com/google/googletest/archive/release-1.12.1.tar.gz FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(GTest)
endif()

if(FERRULE_BUILD_BENCHMARKS)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  FetchContent_Declare(benchmark URL https://github.com/google/benchmark/archive/v1.7.1.tar.gz FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(benchmark)
endif()
