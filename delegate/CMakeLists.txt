file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ferrule_delegate MODULE ${sources})
target_link_libraries(ferrule_delegate PRIVATE ferrule flatbuffers::headers)
# The engine is linked in, so the delegate is one file to ship.
target_link_options(ferrule_delegate PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ferrule_delegate PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
