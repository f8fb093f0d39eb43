#include "formats/tflite/tflite.h"

#include "base/fail.h"

namespace ferrule::tflite {

std::unique_ptr<ModelFile> open(SharedBytes /*bytes*/) { fail("this format cannot be read yet"); }

}  // namespace ferrule::tflite
