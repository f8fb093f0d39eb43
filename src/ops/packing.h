#pragma once

#include "graph/op.h"

// Small numbers that are stored several to a word.
namespace ferrule {

/// Codes below `radix` are taken `group` at a time as the digits of one number, the first the least significant. The
/// numbers follow each other in as few bits as hold them, from the low bits of the first word up.
///
///     radix 8, group 1:   byte 0 = | c2 c2 | c1 c1 c1 | c0 c0 c0 |     byte 1 = | c5 | c4 c4 c4 | c3 c3 c3 | c2 |
struct CodeLayout {
  int64_t radix = 2;
  int64_t group = 1;

  /// The bits of one number. Fails if that does not fit an int64.
  int64_t width() const;
  bool operator==(const CodeLayout&) const = default;
  friend void append(std::string& out, const CodeLayout& layout) { out += text(layout.radix, "^", layout.group); }
};

/// Packs uint8 codes along the last axis into words of uint8 or uint32.
struct PackCodes {
  CodeLayout layout;
  DataType word = DataType::UInt8;
  FERRULE_OP(PackCodes, layout, word);
};

/// The reverse. Inputs: the words, and a vector with the number of codes in a row.
struct UnpackCodes {
  CodeLayout layout;
  FERRULE_OP(UnpackCodes, layout);
};

}  // namespace ferrule
