#pragma once

#include "formats/tflite/lowering.h"

namespace ferrule::tflite {

/// Converters spell `list[i] = item`, with which every recurrent Keras layer gathers its results, as the CONCATENATION
/// of `list[:i]`, the item and `list[i + 1:]`. The slices' shapes would need a new plan for every trip of the loop.
/// Given such a CONCATENATION, this gives its result as one scatter; null for any other.
Value* as_list_update(const Lowering& concatenation);

}  // namespace ferrule::tflite
