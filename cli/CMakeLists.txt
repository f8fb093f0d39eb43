file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(NOT with_TRAINING)
  list(FILTER sources EXCLUDE REGEX "/commands/finetune")
endif()
if(NOT with_QUANTIZER)
  list(FILTER sources EXCLUDE REGEX "/(commands/quantize|inputs/calibration_data|reports/quantization)")
endif()
if(WIN32)
  enable_language(RC)
  list(APPEND sources ${PROJECT_SOURCE_DIR}/src/base/system/windows/command.rc)
endif()
add_executable(ferrule_cli ${sources})
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule)
# Of the library's private headers, it uses only the calls to the system.
target_include_directories(ferrule_cli PRIVATE . ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/src ${generated_headers})
target_link_libraries(ferrule_cli PRIVATE ferrule ferrule_file_libraries CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json stb::stb)
# Not fmt, whose pragmas would leak from there and break unoptimised builds.
precompile(ferrule_cli <filesystem> <CLI/CLI.hpp> <nlohmann/json.hpp>)
# Most of the command is templates of those two that run once, so optimising it further would only lengthen the build.
target_compile_options(ferrule_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)
set_source_files_properties(files/pixels.cpp files/pictures.cpp files/sound.cpp inputs/image_input.cpp results/canvas.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2> SKIP_PRECOMPILE_HEADERS ON)

# The report's page is kept in its own languages, and becomes one string here.
foreach(name page.css layout.js page.js page.html)
  configure_file(reports/page/${name} page/${name} @ONLY)
  string(MAKE_C_IDENTIFIER ${name} variable)
  file(READ ${CMAKE_CURRENT_BINARY_DIR}/page/${name} ${variable})
endforeach()
configure_file(reports/page/page_source.h.in page_source.h @ONLY)

# Under this name, the command stands in for Arm NN's. On Windows, a link needs a privilege.
if(NOT WIN32)
  file(CREATE_LINK ferrule ${PROJECT_BINARY_DIR}/ExecuteNetwork SYMBOLIC)
endif()
