#pragma once

#include "formats/model_file.h"

namespace ferrule::onnx {

/// `path` locates external data.
std::unique_ptr<ModelFile> open(SharedBytes bytes, const std::string& path);

}  // namespace ferrule::onnx
