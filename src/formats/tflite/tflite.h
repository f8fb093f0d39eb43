#pragma once

#include "formats/model_file.h"

namespace ferrule::tflite {

std::unique_ptr<ModelFile> open(SharedBytes bytes);

}  // namespace ferrule::tflite
