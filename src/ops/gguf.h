#pragma once

#include "graph/op.h"

namespace ferrule {

/// Decodes a vector of bytes that holds blocks of one of GGUF's quantised formats, such as "q4_k", to a vector of
/// float32.
struct DecodeGguf {
  std::string format;
  FERRULE_OP(DecodeGguf, format);
};

/// The elements in a block of the format; 0 if it is not supported.
int64_t gguf_block_elements(std::string_view format);

}  // namespace ferrule
