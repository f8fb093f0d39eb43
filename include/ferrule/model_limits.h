#pragma once

#include <cstdint>

namespace ferrule {

/// The most that a model may ask for. Past one of these, a load or a run throws an Error that names it. The defaults
/// are above what real models need: lower them for files that you do not trust.
struct Limits {
  /// The nodes of one entry point, with its functions, calls and bodies expanded.
  uint64_t nodes = 1'000'000;
  /// How deep bodies, calls and functions may lie within each other.
  uint64_t nesting = 32;
  /// Any one tensor: a constant, a result or a temporary.
  uint64_t tensor_bytes = uint64_t{16} << 30;
  /// A session's working memory.
  uint64_t arena_bytes = uint64_t{32} << 30;
  /// How much a load may compute ahead, beyond the size of the file. This one refuses nothing that a run can compute.
  uint64_t folded_bytes = uint64_t{1} << 30;
  /// The trips of all the loops in one run.
  uint64_t loop_trips = 10'000'000;
};

}  // namespace ferrule
