#pragma once

#include "derive/source.h"

namespace ferrule {

/// The bytes of an ONNX file for a tidy graph that has the source's ports. It rewrites `graph` on the way.
std::string onnx_file_of(Graph& graph, const SourceGraph& source);

}  // namespace ferrule
