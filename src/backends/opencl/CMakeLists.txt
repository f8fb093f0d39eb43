# The plug-in uses only the public headers, as anybody's would, and the library's calls to the system.

# The kernels become a table of string literals.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
set(kernel_table "")
foreach(kernel ${kernels})
  cmake_path(GET kernel FILENAME name)
  file(READ ${kernel} code)
  string(APPEND kernel_table "{\"${name}\", R\"cl(${code})cl\"},\n")
endforeach()
file(CONFIGURE OUTPUT kernel_files.inc CONTENT "@kernel_table@" @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ferrule_add_plugin(opencl ${sources})
target_include_directories(ferrule_opencl PRIVATE . ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferrule_opencl PRIVATE opencl::headers)
set_target_properties(ferrule_opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/ferrule-plugins)
precompile(ferrule_opencl <mutex> <ferrule/backend_tools.h> <ferrule/ops.h>)
