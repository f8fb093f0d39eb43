#pragma once

#include "formats/model_file.h"
#include "formats/onnx/file/external_data.h"

namespace ferrule::onnx {

std::unique_ptr<ModelFile> open(SharedBytes bytes, const ExternalData& external, const CustomOps& custom_ops = {});

}  // namespace ferrule::onnx
