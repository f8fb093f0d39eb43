#include "formats/model_file.h"

#include "base/fail.h"
#include "formats/armnn/armnn.h"
#include "formats/foreign_files.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"

namespace ferrule {

FileFormat format_of(std::span<const std::byte> bytes) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (content.size() >= 8 && content.substr(4, 4) == "TFL3") return FileFormat::TfLite;
  return armnn::is_armnn(bytes) ? FileFormat::ArmNn : FileFormat::Onnx;
}

std::unique_ptr<ModelFile> open_model_file(SharedBytes bytes, const ExternalData& external, const CustomOps& custom_ops,
                                           std::span<const std::string> inputs) {
  const std::string_view content(reinterpret_cast<const char*>(bytes.bytes.data()), bytes.bytes.size());
  require(!content.empty(), "the file is empty");
  refuse_foreign_file(content);
  const FileFormat format = format_of(bytes.bytes);
  if (format == FileFormat::TfLite) return tflite::open(std::move(bytes), custom_ops);
  if (format == FileFormat::ArmNn) return armnn::open(std::move(bytes), custom_ops);
  return onnx::open(std::move(bytes), external, custom_ops, inputs);
}

}  // namespace ferrule
