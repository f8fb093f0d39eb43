#pragma once

#include "ferrule/model.h"

namespace ferrule::tflite {

/// The samples a second that the "TFLITE_METADATA" entry gives for a sound input; 0 if it gives none.
int64_t declared_sample_rate(const Metadata& metadata);

}  // namespace ferrule::tflite
