#pragma once

#include "formats/model_file.h"

namespace ferrule::armnn {

std::unique_ptr<ModelFile> open(SharedBytes bytes, const CustomOps& custom_ops);

}  // namespace ferrule::armnn
