#include "formats/model_file.h"

#include "base/fail.h"
#include "formats/armnn/armnn.h"
#include "formats/foreign_files.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"

namespace ferrule {

std::unique_ptr<ModelFile> open_model_file(SharedBytes bytes, const ExternalData& external, const CustomOps& custom_ops,
                                           std::span<const std::string> inputs) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.bytes.data()), bytes.bytes.size());
  require(!content.empty(), "the file is empty");
  refuse_foreign_file(content);
  if (content.size() >= 8 && content.substr(4, 4) == "TFL3") return tflite::open(std::move(bytes), custom_ops);
  if (armnn::is_armnn(bytes.bytes)) return armnn::open(std::move(bytes), custom_ops);
  // Protocol buffers have no signature, so ONNX's reader is the one that rejects foreign files.
  return onnx::open(std::move(bytes), external, custom_ops, inputs);
}

}  // namespace ferrule
