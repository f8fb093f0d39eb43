set(CMAKE_SYSTEM_PROCESSOR arm)
set(triple arm-linux-gnueabihf)
# Without this, stat fails on file systems with 64-bit inode numbers.
set(CMAKE_CXX_FLAGS_INIT -D_FILE_OFFSET_BITS=64)
include(${CMAKE_CURRENT_LIST_DIR}/debian_cross.cmake)
