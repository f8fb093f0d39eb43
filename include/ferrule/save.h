#pragma once

#include <string>

#include "ferrule/model.h"

namespace ferrule {

/// Writes the main entry point as a standard ONNX file, with the same inputs and outputs. A quantised one becomes its
/// plain integers. The file appears whole or not at all, and never replaces the one that the model came from.
///
/// Throws an Error that lists every node which ONNX cannot express.
FERRULE_API void save_onnx(const Model& model, const std::string& path);

}  // namespace ferrule
