#pragma once

#include "command_list.h"
#include "ferrule/ops/window.h"

// Each operator that has a kernel gives its refusal, beyond that of types which no kernel has, and its launches. The
// last of these hands its results to the epilogue.
namespace ferrule::opencl {

/// Why the node is not supported; empty if it is.
std::string refusal_of(const Node& node);
void write_launches(CommandWriter& commands, const Node& node, const Epilogue& epilogue);

// products.cpp

bool is_product(const Node& node);
std::string product_refusal(const Node& node);
/// How many products each result adds up at most, with typical numbers for free sizes.
double summed_terms(const Node& node);
void write_product(CommandWriter& commands, const Node& node, const Epilogue& epilogue);

// windows.cpp

/// A window over two spatial axes, the first of which may be a dummy.
struct Window2d {
  /// Of a Conv, a ConvTranspose or a Pool.
  static Window2d of(const Node& node);
  static Int8 argument(const backend::Slide& slide);

  backend::Slide down;
  backend::Slide across;
};
std::string window_refusal(const Node& node, const Window& window);
std::string pool_refusal(const Node& node);
void write_pool(CommandWriter& commands, const Node& node, const Epilogue& epilogue);

// rows.cpp

void write_softmax(CommandWriter& commands, const Node& node, const Epilogue& epilogue);
void write_normalize(CommandWriter& commands, const Node& node, const Epilogue& epilogue);
void write_reduce(CommandWriter& commands, const Node& node, const Epilogue& epilogue);
void write_rotary(CommandWriter& commands, const Node& node, const Epilogue& epilogue);

// attention.cpp

void write_attention(CommandWriter& commands, const Node& node, const Epilogue& epilogue);
void write_cache_update(CommandWriter& commands, const Node& node, const Epilogue& epilogue);

// resampling.cpp: Resize, Pad, Tile and Gather.

std::string resampling_refusal(const Node& node);
void write_resampling(CommandWriter& commands, const Node& node, const Epilogue& epilogue);

}  // namespace ferrule::opencl
