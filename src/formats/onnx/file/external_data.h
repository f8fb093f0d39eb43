#pragma once

#include "base/mapped_file.h"

namespace ferrule::onnx {

/// The files of weights that a model names.
struct ExternalData {
  std::string model_path;
  /// Otherwise they are read.
  bool is_mapped = true;

  /// The file must lie in the model's folder, or below it.
  ///
  /// Links are followed before that is checked. If the model is itself a link, as in the Hugging Face cache, the folder
  /// of its target counts too.
  SharedBytes open(std::string_view location) const;
};

}  // namespace ferrule::onnx
