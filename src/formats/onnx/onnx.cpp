#include "formats/onnx/onnx.h"

#include "base/fail.h"

namespace ferrule::onnx {

std::unique_ptr<ModelFile> open(SharedBytes /*bytes*/, const std::string& /*path*/) {
  fail("this format cannot be read yet");
}

}  // namespace ferrule::onnx
