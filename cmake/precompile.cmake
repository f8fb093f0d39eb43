# Precompiles the common standard headers for a target, and any further ones. Parsing them is a third of the build. A
# compiler cache saves more, and the two do not mix.
function(precompile target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <functional> <map> <memory> <optional> <span>
                              <string> <unordered_map> <variant> <vector> ${ARGN})
  endif()
endfunction()
