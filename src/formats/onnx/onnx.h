#pragma once

#include "formats/model_file.h"

namespace ferrule::onnx {

/// `path` locates external data.
std::unique_ptr<ModelFile> open(SharedBytes bytes, const std::string& path, const CustomOps& custom_ops = {});

}  // namespace ferrule::onnx
