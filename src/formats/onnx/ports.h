#pragma once

#include "formats/onnx/binding.h"
#include "formats/onnx/file/proto.h"

// A model's inputs and outputs.
namespace ferrule::onnx {

Port input_port(const ValueInfoProto& info);
Port output_port(const ValueInfoProto& info, const GraphProto& graph);
/// The one value that stands for an output of any kind.
Value* output_value(Graph& graph, const Binding& result);

}  // namespace ferrule::onnx
