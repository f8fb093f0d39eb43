#pragma once

#include "arrays.h"

namespace ferrule::python {

/// Frames, detections and masks.
void define_vision(nb::module_& module);

}  // namespace ferrule::python
