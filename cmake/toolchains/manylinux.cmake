# What the toolchains share that build for any Linux with glibc 2.28 or later, with conda-forge's GCC and its copy of that
# C library. Each sets CMAKE_SYSTEM_PROCESSOR first. `scripts/setup.sh wheels` installs them.

set(CMAKE_SYSTEM_NAME Linux)
set(triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
cmake_path(SET tools_root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../.conda/gcc)
set(CMAKE_C_COMPILER ${tools_root}/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${tools_root}/bin/${triple}-g++)
foreach(kind EXE SHARED MODULE)
  # The C++ library of such a system is too old for C++20.
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-s -static-libstdc++")
endforeach()

set(CMAKE_FIND_ROOT_PATH ${tools_root}/${triple}/sysroot)
include(${CMAKE_CURRENT_LIST_DIR}/target_only.cmake)
