#pragma once

#include "base/mapped_file.h"

namespace ferrule::onnx {

/// Maps a file of weights that a model names. It must lie in the model's folder, or below it.
///
/// Links are followed before that is checked. If the model is itself a link, as in the Hugging Face cache, the folder
/// of its target counts too.
SharedBytes map_external_data(const std::string& model_path, std::string_view location);

}  // namespace ferrule::onnx
