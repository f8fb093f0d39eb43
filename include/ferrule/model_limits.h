#pragma once

#include <cstdint>
#include <string_view>

#include "ferrule/export.h"

namespace ferrule {

/// The most that a model may ask for. Past one of these, a load or a run throws an Error that names it. The defaults
/// are above what real models need: lower them for files that you do not trust.
struct FERRULE_API Limits {
  /// The nodes that a load makes, for all the entry points, with functions, calls and bodies expanded. One of the
  /// file's may take several.
  uint64_t nodes = 1'000'000;
  /// How deep bodies, calls and functions may lie within each other. At most 128, since each level takes stack.
  uint64_t nesting = 32;
  /// Any one tensor: an input, a constant, a result or a temporary.
  uint64_t tensor_bytes = uint64_t{16} << 30;
  /// A run's working memory: the arena, the outputs, and what passes between branches and trips.
  uint64_t arena_bytes = uint64_t{32} << 30;
  /// How much a load may compute ahead. Each element read and each multiplication counts as a byte too. What does not
  /// fit is left to the runs, unless the load needs it as a constant.
  uint64_t folded_bytes = uint64_t{1} << 30;
  /// The trips of all the loops in one run.
  uint64_t loop_trips = 10'000'000;
  /// The weights, as the cpu back end packs them. At free sizes, every form that a plan may ask for counts.
  uint64_t weight_bytes = uint64_t{64} << 30;

  /// Sets the field of that name. Fails, and lists the names, if there is none.
  void set(std::string_view name, uint64_t value);
};

}  // namespace ferrule
