# The SIMD kernels give no coverage: it would slow their loops many times over, and they branch on little but sizes.
foreach(library engine_objects ferrule)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

add_custom_target(fuzzers)

# Builds fuzz_NAME from the source, and links the further libraries.
function(add_fuzzer name source)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN} ferrule fuzz_mutation)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

# Only the code under test gives coverage, so it is compiled apart from the targets.
function(add_reader name folder)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/${folder}/)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_SOURCE_DIR}/src
                                            ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer-no-link)
endfunction()

# The mutators are not under test, and sanitizers would make them the slowest part of a run.
add_library(fuzz_mutation STATIC flat_mutator.cpp onnx_mutator.cpp proto_tree.cpp words.cpp)
target_compile_options(fuzz_mutation PRIVATE -fno-sanitize=all)
target_link_libraries(fuzz_mutation PRIVATE protozero::protozero)

add_library(fuzz_models OBJECT run_model.cpp)
target_include_directories(fuzz_models PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_fuzzer(onnx onnx_target.cpp fuzz_models)
add_fuzzer(tflite flatbuffer_target.cpp fuzz_models)
add_fuzzer(armnn flatbuffer_target.cpp fuzz_models)

set(readers files jpeg_reader kinds labels npy npz orientation pixels png_reader sound text text_tensor tiff_reader zip)
list(TRANSFORM readers REPLACE ".+" files/\\0.cpp)
add_reader(fuzz_cli_readers cli ${readers} terminal/describe.cpp)
target_link_libraries(fuzz_cli_readers PUBLIC ferrule_file_libraries fmt::fmt nlohmann_json::nlohmann_json stb::stb)
foreach(name npy npz text labels picture sound)
  add_fuzzer(${name} ${name}_target.cpp fuzz_cli_readers)
endforeach()

add_reader(fuzz_cache_reader src/backends/opencl device/disk_cache.cpp)
add_fuzzer(cache cache_target.cpp fuzz_cache_reader)
