#pragma once

#include "formats/model_file.h"

namespace ferrule {

/// The same file, with LoadOptions::free_inputs and LoadOptions::shapes applied to its inputs.
std::unique_ptr<ModelFile> with_shapes(std::unique_ptr<ModelFile> file, const LoadOptions& options);

}  // namespace ferrule
