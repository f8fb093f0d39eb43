file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ferrule_cli ${sources})
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule)
target_include_directories(ferrule_cli PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ferrule_cli PRIVATE ferrule CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json stb::stb)
# Not fmt, whose pragmas would leak from there and break unoptimised builds.
precompile(ferrule_cli <filesystem>)

# These two are all templates and little work, so optimising them would only lengthen the build.
set_source_files_properties(parser.cpp terminal/json.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(parser.cpp PROPERTIES COMPILE_DEFINITIONS FERRULE_VERSION="${PROJECT_VERSION}")

# The one private header that the command uses is the library's writer of files.
set_source_files_properties(files/files.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)

# The report's page is kept in its own languages, and becomes one string here.
foreach(name page.css layout.js page.js page.html)
  configure_file(reports/page/${name} page/${name} @ONLY)
  string(MAKE_C_IDENTIFIER ${name} variable)
  file(READ ${CMAKE_CURRENT_BINARY_DIR}/page/${name} ${variable})
endforeach()
configure_file(reports/page/page_source.h.in page_source.h @ONLY)

# Under this name, the command stands in for Arm NN's.
file(CREATE_LINK ferrule ${PROJECT_BINARY_DIR}/ExecuteNetwork SYMBOLIC)
