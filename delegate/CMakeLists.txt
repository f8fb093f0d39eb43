file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ferrule_delegate MODULE ${sources})
target_link_libraries(ferrule_delegate PRIVATE ferrule flatbuffers::headers)
# The engine is linked in, so the delegate is one file to ship.
ferrule_export_only(ferrule_delegate tflite_plugin_create_delegate tflite_plugin_destroy_delegate)
set_target_properties(ferrule_delegate PROPERTIES PREFIX lib LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
