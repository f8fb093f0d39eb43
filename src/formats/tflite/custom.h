#pragma once

#include "formats/tflite/file/records.h"
#include "formats/tflite/operators.h"

namespace ferrule::tflite {

/// The rule that calls the caller's operator, if there is one; else ferrule's own rule, or null.
const OperatorRule* rule_for(const OperatorRecord& op);

}  // namespace ferrule::tflite
