# A plug-in, built against an installed ferrule. docs/backends.md is the guide.
cmake_minimum_required(VERSION 3.25)
project(example_backend LANGUAGES CXX)

find_package(ferrule 0.1 REQUIRED)
ferrule_add_plugin(dense dense_backend.cpp)
