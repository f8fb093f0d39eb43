#pragma once

#include <string>
#include <vector>

#include "ferrule/export.h"

namespace ferrule {

/// Such as "0.1.0".
FERRULE_API const char* version();

/// The parts that this build leaves out, by the names of their CMake options: "ONNX" for FERRULE_WITH_ONNX=OFF.
FERRULE_API std::vector<std::string> built_without();

}  // namespace ferrule
