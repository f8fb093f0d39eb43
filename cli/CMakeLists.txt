file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ferrule_cli ${sources})
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule)
target_include_directories(ferrule_cli PRIVATE .)
target_link_libraries(ferrule_cli PRIVATE ferrule CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json stb::stb)

# These two are all templates and little work, so optimising them would only lengthen the build.
set_source_files_properties(parser.cpp terminal/json.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(parser.cpp PROPERTIES COMPILE_DEFINITIONS FERRULE_VERSION="${PROJECT_VERSION}")
