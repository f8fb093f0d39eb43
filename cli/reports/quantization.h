#pragma once

#include "ferrule/quantize.h"

namespace ferrule::cli {

/// The size, the speed, the agreement with the float model, and the layers that kept more bits.
void print_quantization(const QuantizeReport& report, double budget, bool as_json);

}  // namespace ferrule::cli
