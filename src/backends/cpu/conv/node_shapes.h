#pragma once

#include <optional>

#include "backends/cpu/conv/layer.h"

// A Conv, a ConvTranspose, a Pool or a MatMul, seen as a window that slides over NHWC images.
namespace ferrule::cpu {

/// Null for a MatMul.
const Window* window_of(const Node& node);
/// The axis of the weights that runs along the output channels.
size_t channel_axis(const Node& node);
int64_t kernel_size(const Node& node, size_t axis);
/// The one spatial axis that matters, if the node has no other or the other has size 1 throughout.
std::optional<size_t> lone_axis(const Node& node);
FilterShape filter_shape(const Node& node);
/// A view of the node's weights whose first axes run through the output channels, as Filters takes them.
Tensor by_output_channel(const Node& node, const ProductKind& kind, const Tensor& given);
bool has_winograd_window(const Node& node, int64_t taps = 3);
/// Whether the weights, the bias and the weights' zero points are all known at the load.
bool has_constant_filters(const Node& node);

}  // namespace ferrule::cpu
