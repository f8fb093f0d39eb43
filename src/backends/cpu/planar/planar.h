#pragma once

#include "backends/cpu/draft.h"

// Convolutions and pools on planes: tensors that lie in memory as NCHW, so that a vector holds neighbouring pixels of
// one channel. That suits few channels, and saves the transposes where a model's own tensors are planes.
namespace ferrule::cpu {

/// Whether a Conv, a ConvTranspose or a Pool can work on planes, and is the faster for it with any transposes counted.
bool prefers_planes(const Node& node, const Draft& draft);

/// Why `compile_planar_convolution` cannot take a Conv or a ConvTranspose; empty if it can.
std::string planar_refusal(const Node& node);
void compile_planar_convolution(const Node& node, Draft& draft);

/// Each plane is an image of one channel, for the pool that `compile` makes.
void compile_planar_pool(const Node& node, Draft& draft, void (*compile)(const Node&, Draft&));

template <void (*CompileChannelsLast)(const Node&, Draft&)>
void compile_in_best_layout(const Node& node, Draft& draft) {
  if (!prefers_planes(node, draft)) return CompileChannelsLast(node, draft);
  if (node.inputs.size() == 1) return compile_planar_pool(node, draft, CompileChannelsLast);
  compile_planar_convolution(node, draft);
}

}  // namespace ferrule::cpu
