file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/backends/cpu/kernels/")

add_library(ferrule STATIC ${sources})
add_library(ferrule::ferrule ALIAS ferrule)
target_include_directories(ferrule PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_compile_features(ferrule PUBLIC cxx_std_20)
target_link_libraries(ferrule PRIVATE Threads::Threads protozero::protozero flatbuffers::headers)

include(backends/cpu/kernels/kernels.cmake OPTIONAL)
