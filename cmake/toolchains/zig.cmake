# What the toolchains share that build with Zig's Clang, which brings the C and C++ libraries of each target. Each sets
# `triple`, CMAKE_SYSTEM_NAME and CMAKE_SYSTEM_PROCESSOR first. `scripts/setup.sh systems` installs Zig.

file(GLOB zig ${CMAKE_CURRENT_LIST_DIR}/../../.venv-zig/lib/*/site-packages/ziglang/zig)
if(NOT zig)
  find_program(zig_on_path zig REQUIRED)
  set(zig ${zig_on_path})
endif()
set(FERRULE_ZIG TRUE)
set(CMAKE_USER_MAKE_RULES_OVERRIDE ${CMAKE_CURRENT_LIST_DIR}/zig_linker.cmake)
set(CMAKE_C_COMPILER ${zig} cc -target ${triple})
set(CMAKE_CXX_COMPILER ${zig} c++ -target ${triple})
set(CMAKE_RC_COMPILER ${zig})
set(CMAKE_RC_COMPILE_OBJECT "<CMAKE_RC_COMPILER> rc /fo <OBJECT> -- <SOURCE>")
foreach(language C CXX)
  # Unasked, Zig adds debugging information, and a sanitizer to unoptimised code.
  set(CMAKE_${language}_FLAGS_INIT "-g0 -fno-sanitize=undefined")
  set(CMAKE_${language}_ARCHIVE_CREATE "${zig} ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_APPEND "${zig} ar qs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
foreach(kind EXE SHARED MODULE)
  string(APPEND CMAKE_${kind}_LINKER_FLAGS_INIT " -s")
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/target_only.cmake)
