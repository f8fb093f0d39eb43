#pragma once

#include "ops/random.h"
#include "ops/resize.h"
#include "ops/term.h"

// Operators that several formats have, and that the IR spells out.
namespace ferrule {

/// `value` with the same bits and another quantisation, or none. Fails if the data types differ.
Value* with_type(Graph& graph, Value* value, const ElementType& type);
/// Element `index` of a vector, as a vector of one.
Value* element(Graph& graph, Value* vector, int64_t index);
/// The integer that a value of one element holds, if it is known.
std::optional<int64_t> known_integer(Value* value);

/// The front of `x`, up to a count that an operator of ops/selection.h gave.
Term first(Term count, Term x);
/// The indices of the elements that are not zero: [count, rank].
Term non_zero(Term x);
/// For each element of a matrix, how far above the main diagonal it lies.
Term diagonals(Term x);
/// Reverses the front of axis `time`, with one of `lengths` for each index of axis `batch`.
Term reverse_sequence(Term x, Term lengths, int64_t time, int64_t batch);
/// `count` parts of `x`, with these `lengths` along `axis`; if that is null, as equal as they can be.
Values split(Term x, int64_t axis, int64_t count, Term lengths);

/// Draws `count` classes, a vector of one integer, from the softmax of each row of `logits`.
Term sample_classes(Term logits, Term count, const RandomStream& stream);

// Between a channels-last image and one whose channels are [block, block, channels].
Term space_to_depth(Term x, int64_t block);
Term depth_to_space(Term x, int64_t block);
// Between [batch, spatial..., rest...] and a batch of [block..., batch]. The widths that pad or crop the spatial axes
// are in the order that Pad takes.
Term space_to_batch(Term x, const Ints& block, Term pads);
Term batch_to_space(Term x, const Ints& block, Term crops);

/// Resizes a channels-last image as TensorFlow does.
Resize tensorflow_resize(Interpolation interpolation, bool align_corners, bool half_pixel_centers);
/// x / (bias + alpha * the sum of the squares in a window) ^ beta. `radii` are the window's along the last three of
/// four axes.
Term local_response(Term x, Ints radii, float bias, float alpha, float beta);

/// Makes `axis` two: [frames, length]. A frame starts every `step` samples, and none overhangs the end.
Term frames(Term signal, int64_t axis, Term length, int64_t step);
/// `size` float64 values of a0 - a1 cos(t) + a2 cos(2 t), as t goes once round the circle. A periodic window leaves out
/// the end of that way.
Term cosine_window(Term size, bool periodic, const std::array<double, 3>& a);

}  // namespace ferrule
