#pragma once

#include "formats/model_file.h"

namespace ferrule::armnn {

/// Whether the bytes start as a network that Arm NN has serialised does. Its serialiser writes no identifier.
bool is_armnn(std::span<const std::byte> bytes);

std::unique_ptr<ModelFile> open(SharedBytes bytes, const CustomOps& custom_ops);

}  // namespace ferrule::armnn
