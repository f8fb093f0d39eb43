#pragma once

#include <cstddef>
#include <span>

namespace ferrule {

/// Memory that is in use from one step to another, both included.
struct ArenaBlock {
  size_t bytes = 0;
  size_t first_step = 0;
  size_t last_step = 0;
  /// The result of lay_out_arena.
  size_t offset = 0;
};

/// Gives each block an aligned offset, so that blocks in use at the same time do not overlap. Returns the total size.
///
/// Each takes the lowest gap that fits when its first step comes. That keeps the steps in the same few cache lines,
/// and is quick enough to do for every new shape.
size_t lay_out_arena(std::span<ArenaBlock* const> blocks);

}  // namespace ferrule
