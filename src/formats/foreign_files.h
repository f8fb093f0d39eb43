#pragma once

#include <string_view>

#include "base/fail.h"

namespace ferrule {

inline constexpr std::string_view kExportCommand =
    "`python -m onnxruntime_genai.models.builder -m NAME_ON_HUGGING_FACE -o FOLDER -p int4 -e cpu "
    "--extra_options hf_token=false`";

/// Fails if these are the first bytes of a file that people often take for a model that can be run.
inline void refuse_foreign_file(std::string_view content) {
  require(!content.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model: fetch it with `git lfs pull`");
  require(content.size() < 8 || content.substr(4, 4) != "ORTM",
          "this is an .ort file, ONNX Runtime's own format, which is not supported; use the .onnx file that it was "
          "made from");
  // A safetensors file starts with the length of its JSON, in 8 bytes.
  const bool is_safetensors = content.size() > 10 && content.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6);
  require(!is_safetensors && !content.starts_with("GGUF"), "this is a ", is_safetensors ? "safetensors" : "GGUF",
          " file, which holds weights but no graph; export the model to ONNX with ", kExportCommand);
}

}  // namespace ferrule
