#pragma once

#include "formats/model_file.h"

namespace ferrule {

/// The same file, but its main entry point's inputs have the sizes of LoadOptions::shapes.
std::unique_ptr<ModelFile> with_shapes(std::unique_ptr<ModelFile> file,
                                       const std::map<std::string, std::vector<int64_t>>& shapes);

}  // namespace ferrule
