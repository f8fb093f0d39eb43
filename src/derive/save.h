#pragma once

#include "derive/source.h"

namespace ferrule {

/// The bytes of an ONNX file for a tidy graph that has the source's ports. It rewrites `graph` on the way.
std::string onnx_file_of(Graph& graph, const SourceGraph& source);

/// Fails if writing there would replace the model's file, or one with its external data.
void require_new_file(const Model& model, const std::string& path);

}  // namespace ferrule
