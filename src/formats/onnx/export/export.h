#pragma once

#include "formats/model_file.h"

namespace ferrule::onnx {

/// The bytes of an ONNX file. It rewrites `graph` on the way. Fails with a list of the nodes that it cannot express.
std::string export_model(Graph& graph, const Signature& signature, const Metadata& metadata);

}  // namespace ferrule::onnx
