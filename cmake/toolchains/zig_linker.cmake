# Where Zig's linker differs from the one that CMake expects. It has no bundles, and no --push-state.
if(APPLE)
  set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -dynamiclib)
  set(CMAKE_LINK_LIBRARY_USING_WHOLE_ARCHIVE -Wl,-force_load,<LIB_ITEM>)
else()
  set(CMAKE_LINK_LIBRARY_USING_WHOLE_ARCHIVE LINKER:--whole-archive <LINK_ITEM> LINKER:--no-whole-archive)
endif()
