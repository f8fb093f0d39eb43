#pragma once

#include "operators/product.h"

namespace ferrule::opencl {

/// Writes the launch that suits the device, which can give the other ways too.
void launch_product(CommandWriter& commands, Product product, bool is_depthwise, const Epilogue& epilogue);

}  // namespace ferrule::opencl
