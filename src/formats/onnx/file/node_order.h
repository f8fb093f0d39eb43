#pragma once

#include "formats/onnx/file/proto.h"

namespace ferrule::onnx {

/// Sorts the nodes, drops those that no output depends on, and lists the captures. Fails on a cycle.
///
/// The format asks for sorted nodes, but some converters do not deliver them. Bodies must have been ordered already.
void order_nodes(GraphProto& graph);

}  // namespace ferrule::onnx
