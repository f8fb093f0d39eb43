#pragma once

#include "formats/tflite/file/records.h"

namespace ferrule::tflite {

/// All the elements of a sparse constant. Those that the file leaves out are stored as 0.
Tensor densify(const TensorRecord& tensor);

}  // namespace ferrule::tflite
