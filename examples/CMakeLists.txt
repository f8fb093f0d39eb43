# A project of its own, built against an installed ferrule.
cmake_minimum_required(VERSION 3.25)
project(ferrule_examples LANGUAGES C CXX)

find_package(ferrule 0.1 REQUIRED)

add_executable(build_graph build_graph.cpp)
target_link_libraries(build_graph PRIVATE ferrule::ferrule)

add_executable(train_digits train_digits.cpp)
target_link_libraries(train_digits PRIVATE ferrule::ferrule)

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE ferrule::static)
