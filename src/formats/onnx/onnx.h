#pragma once

#include "formats/model_file.h"

namespace ferrule::onnx {

std::unique_ptr<ModelFile> open(SharedBytes bytes, const ExternalData& external, const CustomOps& custom_ops,
                                std::span<const std::string> inputs);

}  // namespace ferrule::onnx
