# The SIMD kernels give no coverage: it would slow their loops many times over, and they branch on little but sizes.
foreach(library engine_objects ferrule)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

add_custom_target(fuzzers)
