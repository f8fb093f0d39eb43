file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/(simd/kernels|gemm/microkernels|backends/cpu/kernels|backends/opencl)/|${other_systems}")
foreach(part ONNX:formats/onnx TFLITE:formats/tflite ARMNN:formats/armnn TRAINING:training TRAINING:passes/gradients QUANTIZER:quantize)
  string(REGEX MATCH "(.+):(.+)" ignored ${part})
  if(NOT with_${CMAKE_MATCH_1})
    list(FILTER sources EXCLUDE REGEX "/src/${CMAKE_MATCH_2}/")
  endif()
endforeach()

# The engine is everything but the importers. Apart, it lets the back ends' tests be cross-built without them.
set(engine_sources ${sources})
list(FILTER engine_sources EXCLUDE REGEX "/src/(formats/armnn|formats/onnx|formats/tflite|derive|training|quantize|language|c_api|vision)/|/flat_table")
list(REMOVE_ITEM sources ${engine_sources})
add_library(engine_objects OBJECT ${engine_sources})
add_library(ferrule_engine STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:engine_objects>)
add_library(ferrule STATIC ${sources} $<TARGET_OBJECTS:engine_objects>)
target_include_directories(ferrule_engine PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ferrule_engine PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(ferrule PRIVATE Threads::Threads ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:protozero::protozero>
                                      $<BUILD_INTERFACE:flatbuffers::headers>)
# A library that holds the engine stays loaded, since the engine's threads outlive its last use. On macOS one with
# thread-local variables does so anyway, and on Windows the first thread sees to it.
if(NOT WIN32 AND NOT APPLE)
  target_link_options(ferrule INTERFACE LINKER:-z,nodelete)
endif()

target_include_directories(engine_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
foreach(target engine_objects ferrule)
  target_include_directories(${target} PRIVATE . ${generated_headers})
  # Outside the kernels, padding code to cache lines gains nothing, and the shared library drops what it does not call.
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections
                         "$<$<CXX_COMPILER_ID:GNU>:-falign-functions=1;-falign-jumps=1;-falign-labels=1;-fno-inline-functions>")
  precompile(${target})
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/instruction_sets.cmake)
set(families depthwise pooling planar winograd map rows recurrent probe)
set(minor_families separable_pool wide_map extremes ranking running_sums sampling)
foreach(list families minor_families)
  list(TRANSFORM ${list} REPLACE "(.+)" "backends/cpu/kernels/\\1.cpp")
endforeach()
add_kernels(SETS portable avx2 avx512 neon FILES simd/kernels/moves.cpp ${families})
add_kernels(SETS portable avx2 neon FILES ${minor_families})
add_kernels(SETS avxvnni avx512vnni neondot FILES backends/cpu/kernels/byte_depthwise.cpp)
add_kernels(SETS neon neon32 FILES backends/cpu/kernels/short_depthwise.cpp)
# Only for the steps that flush denormals anyway.
add_kernels(SETS neon32 FILES simd/kernels/moves.cpp backends/cpu/kernels/depthwise.cpp backends/cpu/kernels/winograd.cpp
                              backends/cpu/kernels/planar.cpp backends/cpu/kernels/recurrent.cpp backends/cpu/kernels/probe.cpp)
add_kernels(SETS neondot FILES backends/cpu/kernels/dot_depthwise.cpp backends/cpu/kernels/half_layers.cpp)
# The list of microkernels says which of their files are built for which set.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gemm/microkernels.inc)
file(STRINGS gemm/microkernels.inc rows REGEX "^MICROKERNEL")
foreach(row ${rows})
  string(REGEX MATCH "([a-z0-9]+), +([a-z0-9_]+)," ignored "${row}")
  add_kernels(SETS ${CMAKE_MATCH_1} FILES gemm/microkernels/${CMAKE_MATCH_2}.cpp)
endforeach()
# GCC interleaves independent chains of instructions only when asked to.
set_source_files_properties(backends/cpu/kernels/map.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

# Every weight passes through these loops at load, so they repay being vectorised.
set_source_files_properties(
  backends/cpu/conv/winograd_layer.cpp backends/cpu/conv/winograd_outliers.cpp backends/cpu/conv/line_winograd_layer.cpp
  backends/cpu/filters.cpp gemm/panels.cpp gemm/weights.cpp gemm/integer_gemm.cpp gemm/paired_panels.cpp
  PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3> SKIP_PRECOMPILE_HEADERS ON)

# So do the loops of a training step, those that count in place of sorting, and those that fill tables in each run.
set_source_files_properties(
  backends/cpu/ops/gradients.cpp backends/cpu/ops/ranking.cpp backends/cpu/ops/sampling.cpp backends/cpu/conv/pool_layer.cpp training/optimizer.cpp
  quantize/loops.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-math-errno;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)

# These build or describe graphs. They run once for each node, and are a third of the library, so they are optimised for size.
file(GLOB lowering_sources
     backends/cpu/planar/choice.cpp backends/cpu/planar/filters.cpp backends/cpu/conv/choice.cpp backends/cpu/conv/toom_cook.cpp
     backends/cpu/elementwise/instructions.cpp backends/cpu/inner_op.cpp backends/cpu/description.cpp backends/cpu/half_activations.cpp backends/plugins/*.cpp
     c_api/handles.cpp c_api/language_model.cpp c_api/model.cpp c_api/options.cpp derive/*.cpp
     formats/*.cpp formats/onnx/*.cpp formats/tflite/*.cpp formats/tflite/file/flex_map.cpp formats/tflite/file/records.cpp
     formats/*/lowering/*.cpp formats/armnn/*.cpp formats/onnx/export/*.cpp formats/onnx/ml/*.cpp graph/print.cpp graph/unsupported.cpp
     language/decoder.cpp language/decoder_graph.cpp language/language_model.cpp language/ports.cpp runtime/session/states.cpp
     ops/attention.cpp ops/compose.cpp ops/replay.cpp ops/term.cpp ops/compositions.cpp ops/control_flow.cpp ops/custom.cpp ops/reshaping.cpp ops/tied_embedding.cpp ops/definitions.cpp ops/detection.cpp
     ops/recurrent.cpp ops/window_gradients.cpp ops/sequence.cpp ops/strings.cpp ops/lookup.cpp ops/trees.cpp
     passes/*.cpp passes/gradients/*.cpp runtime/builder/*.cpp runtime/compile/*.cpp
     quantize/*.cpp quantize/*/*.cpp runtime/model/*.cpp training/*.cpp vision/detections.cpp)
list(FILTER lowering_sources EXCLUDE REGEX "/(training/optimizer|quantize/loops|passes/half_floats|passes/quantized_types|runtime/compile/ports)")
set_source_files_properties(${lowering_sources} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>
                                                           SKIP_PRECOMPILE_HEADERS ON)

# The shared library is the static one linked whole, so that the sources compile once.
add_library(ferrule_shared SHARED exports.map)
set_target_properties(ferrule_shared PROPERTIES LINKER_LANGUAGE CXX OUTPUT_NAME ferrule VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(WIN32)
  # Each compiler there has its own C++ ABI, so the DLL has only the C API. C++ programs link the static library.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/ferrule/ferrule.h)
  file(READ ${PROJECT_SOURCE_DIR}/include/ferrule/ferrule.h c_header)
  string(REGEX MATCHALL "FERRULE_API [^(;]*ferrule_[a-z0-9_]+\\(" c_functions "${c_header}")
  list(TRANSFORM c_functions REPLACE ".*(ferrule_[a-z0-9_]+)\\($" "\\1")
  ferrule_export_only(ferrule_shared ${c_functions})
  target_link_libraries(ferrule_shared PRIVATE ferrule)
  set_target_properties(ferrule_shared PROPERTIES PREFIX "")
  set_target_properties(ferrule PROPERTIES OUTPUT_NAME ferrule_static)
else()
  target_link_libraries(ferrule_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,ferrule>)
endif()
if(APPLE)
  target_link_options(ferrule_shared PRIVATE LINKER:-dead_strip)
elseif(NOT WIN32)
  target_link_options(ferrule_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections)
  set_target_properties(ferrule_shared PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # Packed relocations save 120 KB. A C library that names them can load them, as glibc does since 2.36.
  include(CheckCXXSymbolExists)
  include(CheckLinkerFlag)
  check_cxx_symbol_exists(DT_RELR elf.h loads_packed_relocations)
  check_linker_flag(CXX LINKER:--fatal-warnings,-z,pack-relative-relocs links_packed_relocations)
  if(loads_packed_relocations AND links_packed_relocations)
    target_link_options(ferrule_shared PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endif()

foreach(library ferrule ferrule_shared)
  target_include_directories(${library} BEFORE PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} INTERFACE cxx_std_20)
endforeach()
set_target_properties(ferrule_shared PROPERTIES EXPORT_NAME ferrule)
set_target_properties(ferrule PROPERTIES EXPORT_NAME static)
add_library(ferrule::ferrule ALIAS ferrule_shared)
add_library(ferrule::static ALIAS ferrule)
