#pragma once

#include "formats/term.h"
#include "ops/random.h"

// Operators that both formats have, and that the IR spells out.
namespace ferrule {

/// The front of `x`, up to a count that an operator of ops/selection.h gave.
Term first(Term count, Term x);
/// The indices of the elements that are not zero: [count, rank].
Term non_zero(Term x);
/// For each element of a matrix, how far above the main diagonal it lies.
Term diagonals(Term x);
/// Reverses the front of axis `time`, with one of `lengths` for each index of axis `batch`.
Term reverse_sequence(Term x, Term lengths, int64_t time, int64_t batch);

/// Draws `count` classes, a vector of one integer, from the softmax of each row of `logits`.
Term sample_classes(Term logits, Term count, const RandomStream& stream);

// Between a channels-last image and one whose channels are [block, block, channels].
Term space_to_depth(Term x, int64_t block);
Term depth_to_space(Term x, int64_t block);

/// Makes `axis` two: [frames, length]. A frame starts every `step` samples, and none overhangs the end.
Term frames(Term signal, int64_t axis, Term length, int64_t step);
/// `size` float64 values of a0 - a1 cos(t) + a2 cos(2 t), as t goes once round the circle. A periodic window leaves out
/// the end of that way.
Term cosine_window(Term size, bool periodic, const std::array<double, 3>& a);

}  // namespace ferrule
