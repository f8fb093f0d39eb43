#include "inputs/labels.h"

#include <algorithm>

#include "files/files.h"
#include "files/labels.h"
#include "files/zip.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

std::vector<std::string> labels_of_keys(const Tensor& keys) {
  if (keys.type() == DataType::String) return strings_of(keys);
  std::vector<std::string> labels;
  for (const int64_t key : std::span(keys.data<int64_t>(), keys.size())) labels.push_back(std::to_string(key));
  return labels;
}

/// Of its lists, which may be in several languages, the first is the main one.
std::vector<std::string> attached_labels(const Model& model) {
  const std::string_view file(reinterpret_cast<const char*>(model.bytes().data()), model.bytes().size());
  constexpr size_t kEndRecordBytes = 22;
  if (file.size() < kEndRecordBytes || !file.substr(file.size() - kEndRecordBytes).starts_with("PK\x05\x06")) return {};
  const ZipArchive attached(file, "the files in a TFLite model");
  for (const std::string& name : attached.names()) {
    if (name.find("label") != std::string::npos) return decode_labels(attached.read(name));
  }
  return {};
}

}  // namespace

std::vector<std::string> own_labels(const Model& model) {
  for (const Port& output : model.outputs()) {
    if (output.keys) return labels_of_keys(output.keys);
  }
  for (const char* key : {"labels", "names", "classes", "class_names", "id2label"}) {
    if (model.metadata().contains(key)) return decode_labels(model.metadata().at(key));
  }
  return model.metadata().contains("TFLITE_METADATA") ? attached_labels(model) : std::vector<std::string>();
}

std::vector<std::string> read_labels(const std::string& argument, const Model& model) {
  if (argument.empty()) return {};
  const bool are_own = argument == "model" && !exists(argument);
  const std::string bytes = are_own ? "" : read_file(argument);
  try {
    std::vector<std::string> labels = are_own ? own_labels(model) : decode_labels(bytes);
    if (labels.empty()) fail("it has no labels of its own, so give a file of them");
    return labels;
  } catch (const Error& error) {
    fail("{}: {}", argument, error.what());
  }
}

}  // namespace ferrule::cli
