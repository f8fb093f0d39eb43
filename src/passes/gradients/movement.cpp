// Views and copies. The gradient goes back the way that the elements came, and is summed where they were repeated.

#include "graph/evaluate.h"
#include "ops/definitions.h"
#include "ops/resize.h"
#include "passes/gradients/backward.h"
#include "tensor/elements.h"

namespace ferrule::gradients {
namespace {

/// The reverse of reading `positions` along one axis of `x`.
Term put_back(Term dy, int64_t axis, const Ints& positions, Term x) {
  return add_rows(sizes_with(dy, axis, x.size(axis)), axis, dy.ints(positions), dy);
}

void reshape(Backward& back) {
  back.give(0, [&] { return back.dy.reshape(back.input(0).sizes()); });
}

void transpose(Backward& back) {
  back.give(0, [&] { return back.dy.transpose(inverse_permutation(back.op<Transpose>().order)); });
}

void slice(Backward& back) {
  const Slice& op = back.op<Slice>();
  const Term x = back.input(0);
  back.give(0, [&] {
    Term dx = back.dy;
    for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
      const int64_t axis = op.axes[i];
      const int64_t size = x.dim(axis).number();
      // The same slice of the positions says which were read.
      const Slice along{{0}, {op.steps.empty() ? 1 : op.steps[i]}};
      const Values bounds{back.input(1).flatten(0, std::ssize(back.input(1)->shape)).slice(0, i, i + 1),
                          back.input(2).flatten(0, std::ssize(back.input(2)->shape)).slice(0, i, i + 1)};
      const Ints read = integers(require_constant(x.ints(iota(0, size)).then(along, bounds), "the bounds"));
      const bool is_run = along.steps[0] == 1 && !read.empty();
      dx =
          is_run ? dx.then(Pad{{axis}}, {x.ints({read.front(), size - 1 - read.back()})}) : put_back(dx, axis, read, x);
    }
    return dx;
  });
}

void expand(Backward& back) {
  back.give_broadcast(0, [&] { return back.dy; });
}

void tile(Backward& back) {
  back.give(0, [&] {
    const Ints copies = integers(require_constant(back.input(1), "the repeats"));
    Term dx = back.dy;
    for (int64_t axis = 0; axis < std::ssize(copies); ++axis) {
      if (copies[axis] == 0) return zeros_like(back.input(0));
      if (copies[axis] > 1) dx = dx.unflatten(axis, {copies[axis], -1}).reduce(ReduceKind::Sum, {axis}).squeeze({axis});
    }
    return dx;
  });
}

void concat(Backward& back) {
  const int64_t axis = back.op<Concat>().axis;
  Term start = back.dy.ints({0});
  for (size_t k = 0; k < back.node.inputs.size(); ++k) {
    const Term end = start + back.input(k).size(axis);
    back.give(k, [&] { return back.dy.slice(axis, start, end); });
    start = end;
  }
}

void pad(Backward& back) {
  const Pad& op = back.op<Pad>();
  const Term x = back.input(0);
  Term dx = back.dy;
  if (op.mode != PadMode::Constant) {
    return back.give(0, [&] {
      for (size_t i = 0; i < op.axes.size(); ++i)
        dx = put_back(dx, op.axes[i], padded_positions(op, i, x, back.input(1)), x);
      return dx;
    });
  }
  dx = dx.then(op, {back.input(1) * -1.0});
  back.give(0, [&] { return dx; });
  back.give(2, [&] {
    const Ints axes = iota(0, std::ssize(x->shape));
    return (back.dy.reduce(ReduceKind::Sum, axes) - dx.reduce(ReduceKind::Sum, axes)).reshape(back.input(2).sizes());
  });
}

/// Along each axis, every tap gives its share back to the position that it read.
void resize(Backward& back) {
  const Resize& op = back.op<Resize>();
  const Term x = back.input(0);
  back.refuse_from(1);
  const Tensor target = require_constant(back.input(1), "the sizes");
  const Tensor region = back.input(2) ? require_constant(back.input(2), "the region") : Tensor();
  Shape from(x.rank(), 1);
  Shape to = from;
  for (const int64_t axis : op.axes) {
    from[axis] = x.dim(axis).number();
    to[axis] = back.y.dim(axis).number();
  }
  Term dx = back.dy;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const int64_t axis = op.axes[i];
    ResizeTaps taps = op.taps(i, from, to, target, region);
    for (size_t t = 0; t < taps.weights.size(); ++t) taps.weights[t] *= taps.outside[t / taps.width] ? 0 : 1;
    const Term weights(x.graph(), x.graph().constant(tensor_of_reals(dx.type(), {to[axis], taps.width}, taps.weights)));
    const Term shares = dx.unsqueeze({axis + 1}) * weights.with_trailing_axes(x.rank() + 1 - axis);
    dx = put_back(shares.flatten(axis, axis + 2), axis, taps.positions, x);
  }
  back.give(0, [&] { return dx; });
}

constexpr Rule kRules[] = {
    {"Identity", reshape}, {"Reshape", reshape},   {"Squeeze", reshape},     {"Unsqueeze", reshape},
    {"Flatten", reshape},  {"Unflatten", reshape}, {"Transpose", transpose}, {"Slice", slice},
    {"Expand", expand},    {"Tile", tile},         {"Concat", concat},       {"Pad", pad},
    {"Resize", resize},
};

}  // namespace

Rules movement_rules() { return kRules; }

}  // namespace ferrule::gradients
