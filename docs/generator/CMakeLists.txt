add_executable(operators_page counterparts.cpp operators_page.cpp placements.cpp)
target_link_libraries(operators_page PRIVATE ferrule_test_support ferrule)
add_test(NAME docs COMMAND operators_page ${PROJECT_SOURCE_DIR})
add_custom_target(update_docs COMMAND operators_page ${PROJECT_SOURCE_DIR} --write)
