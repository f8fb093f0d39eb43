#include "formats/model_file.h"

#include <cstring>

#include "base/fail.h"
#include "build_options.h"
#include "formats/armnn/armnn.h"
#include "formats/foreign_files.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"

namespace ferrule {

FileFormat format_of(std::span<const std::byte> bytes) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (content.size() >= 8 && content.substr(4, 4) == "TFL3") return FileFormat::TfLite;
  uint32_t root = 0;
  if (bytes.size() >= sizeof root) std::memcpy(&root, bytes.data(), sizeof root);
  // Arm NN writes no identifier, but a FlatBuffer starts with a small offset. No protocol buffer does, since the zeros
  // in it would be an invalid tag.
  return root > 0 && root < 256 && root % 4 == 0 ? FileFormat::ArmNn : FileFormat::Onnx;
}

std::unique_ptr<ModelFile> open_model_file(SharedBytes bytes, [[maybe_unused]] const ExternalData& external,
                                           const CustomOps& custom_ops,
                                           [[maybe_unused]] std::span<const std::string> inputs) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.bytes.data()), bytes.bytes.size());
  require(!content.empty(), "the file is empty");
  refuse_foreign_file(content);
  const FileFormat format = format_of(bytes.bytes);
#if FERRULE_WITH_TFLITE
  if (format == FileFormat::TfLite) return tflite::open(std::move(bytes), custom_ops);
#endif
#if FERRULE_WITH_ARMNN
  if (format == FileFormat::ArmNn) return armnn::open(std::move(bytes), custom_ops);
#endif
#if FERRULE_WITH_ONNX
  if (format == FileFormat::Onnx) return onnx::open(std::move(bytes), external, custom_ops, inputs);
#endif
  fail(format == FileFormat::TfLite  ? "it is a TFLite model"
       : format == FileFormat::ArmNn ? "it is an Arm NN model"
                                     : "it can only be ONNX",
       ", but ferrule was built without that format");
}

}  // namespace ferrule
