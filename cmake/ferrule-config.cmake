# Defines ferrule::ferrule, the shared library, ferrule::static and ferrule_add_plugin.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/ferrule-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/plugin.cmake)
