#include "ferrule/ops/movement.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "graph/define_op.h"

namespace ferrule {
namespace {

/// The longest list of sizes that Expand and Concat keep track of.
constexpr int64_t kMaxTrackedSizes = 64;

/// Whether the output of a view operator depends on where the elements of `x` go: its scales or its sizes must follow.
bool follows_view(const TensorInfo& x) { return !is_uniform(x.type) || !x.sizes.empty(); }

Tensor unbound(const TensorInfo& x) { return unbound_tensor(x.type, to_shape(x.shape)); }

/// Adds the output that `view`, a view of `unbound(x)`, stands for.
void output_view(Inference& in, const TensorInfo& x, const Tensor& view) {
  TensorInfo& out = in.output(view.type(), Dims(view.shape()));
  if (x.sizes.empty() || view.size() > kMaxTrackedSizes) return;
  out.sizes.reserve(view.size());
  for_each_index(view.shape(), [&](const Shape& index) {
    out.sizes.push_back(x.sizes[view.offset() + offset_of(index, view.strides())]);
  });
}

/// A bound of a slice as an index in [0, size], or in [-1, size - 1] for a slice that runs backwards.
int64_t clamped_bound(int64_t bound, int64_t size, int64_t step) {
  const int64_t lowest = step > 0 ? 0 : -1;
  return std::clamp(bound < 0 ? bound + size : bound, lowest, lowest + size);
}

Dim slice_length(Dim start, Dim end, int64_t step, Dim size) {
  if (start.known() && end.known() && size.known()) {
    const int64_t span =
        clamped_bound(end.number(), size.number(), step) - clamped_bound(start.number(), size.number(), step);
    return std::max<int64_t>(-floor_div(-span, step), 0);
  }
  // Exporters write "to the end" as the largest number of 32 or 64 bits, or as a billion.
  const bool to_end = end == size || (end.known() && end.number() >= 1'000'000'000);
  if (start == 0 && to_end && step > 0 && step <= INT32_MAX) return (size + (step - 1)) / step;
  if (start == -1 && step == -1 && end.known() && end.number() <= -INT32_MAX) return size;
  return Dim::opaque('s', Dim::opaque('s', start, end), Dim::opaque('s', step, size));
}

int64_t step_of(const Slice& op, size_t index) { return op.steps.empty() ? 1 : op.steps[index]; }

Tensor sliced(const Slice& op, Tensor x, std::span<const int64_t> starts, const Shape& result) {
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const int64_t axis = op.axes[i];
    x = x.slice(axis, clamped_bound(starts[i], x.shape()[axis], step_of(op, i)), result[axis], step_of(op, i));
  }
  return x;
}

/// The elements of a concatenation of integer vectors, with new symbols for those of which nothing is known.
std::vector<Dim> joined_sizes(const Inference& in, int64_t count) {
  std::vector<Dim> sizes;
  bool any_known = false;
  for (size_t k = 0; k < in.input_count(); ++k) any_known |= in.input(k).data || !in.input(k).sizes.empty();
  if (!any_known) return sizes;
  sizes.reserve(count);
  for (size_t k = 0; k < in.input_count(); ++k) {
    if (const auto part = small_integers(in.input(k))) {
      sizes.insert(sizes.end(), part->begin(), part->end());
    } else {
      std::generate_n(std::back_inserter(sizes), in.input(k).shape[0].number(), Dim::fresh);
    }
  }
  return sizes;
}

/// The run of an axis that padding leaves in place.
struct KeptRun {
  KeptRun(int64_t size, int64_t before, int64_t after)
      : in_input(std::max<int64_t>(-before, 0)),
        in_output(std::max<int64_t>(before, 0)),
        length(std::max<int64_t>(size - in_input + std::min<int64_t>(after, 0), 0)) {}
  int64_t in_input;
  int64_t in_output;
  int64_t length;
};

int64_t modulo(int64_t a, int64_t period) { return a - floor_div(a, period) * period; }

}  // namespace

void Transpose::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  require(is_permutation(order, x.rank()), order, " is not an order of the axes of shape ", x.shape);
  if (follows_view(x)) return output_view(in, x, unbound(x).permute(order));
  Dims shape;
  for (const int64_t axis : order) shape.push_back(x.shape[axis]);
  in.output(x.type, shape);
}

Tensor Transpose::view(std::span<const Tensor> inputs, const Shape& /*result*/) const {
  return inputs[0].permute(order);
}

void Slice::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  const std::vector<Dim> starts = in.sizes(1);
  const std::vector<Dim> ends = in.sizes(2);
  check_axes(axes, x.rank());
  require(starts.size() == axes.size() && ends.size() == axes.size() && (steps.empty() || steps.size() == axes.size()),
          "starts ", starts, ", ends ", ends, " and steps ", steps, " do not suit axes ", axes);
  require(!contains(steps, 0), "steps ", steps, " include 0");

  Dims shape = x.shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = slice_length(starts[i], ends[i], step_of(*this, i), shape[axes[i]]);
  }
  if (follows_view(x) && all_known(shape) && all_known(Dims(starts))) {
    return output_view(in, x, sliced(*this, unbound(x), to_shape(Dims(starts)), to_shape(shape)));
  }
  in.output(uniform_or_float(x.type), shape);
}

Tensor Slice::view(std::span<const Tensor> inputs, const Shape& result) const {
  return sliced(*this, inputs[0], integers(inputs[1]), result);
}

std::optional<Op> Slice::permuted(const Ints& order) const { return Slice{permuted_axes(axes, order), steps}; }

void Expand::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  const Dims shape = broadcast(x.shape, Dims(in.sizes(1)));
  if (follows_view(x) && all_known(shape)) return output_view(in, x, unbound(x).broadcast(to_shape(shape)));
  in.output(uniform_or_float(x.type), shape);
}

Tensor Expand::view(std::span<const Tensor> inputs, const Shape& result) const { return inputs[0].broadcast(result); }

void Tile::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  const std::vector<Dim> copies = in.sizes(1);
  require(copies.size() == x.rank(), "repeats ", copies, " do not suit shape ", x.shape);
  Dims shape = x.shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    require(!copies[axis].known() || copies[axis].number() >= 0, "repeats ", copies, " include a negative one");
    shape[axis] = shape[axis] * copies[axis];
  }
  in.output(uniform_or_float(x.type), shape);
}

void Tile::evaluate(const Evaluation& io) const {
  const Tensor& out = io.output();
  // Puts x in the corner, then repeats what is filled along one axis after another.
  Shape done = io.input(0).shape();
  const auto corner = [&] { return out.as_strided(done, out.strides(), out.offset()); };
  copy(io.input(0), corner());
  for (size_t axis = out.rank(); axis-- > 0;) {
    const Tensor first = corner();
    const int64_t length = done[axis];
    done[axis] = out.shape()[axis];
    for (int64_t start = length; start < done[axis]; start += length) copy(first, corner().slice(axis, start, length));
  }
}

void Concat::infer(Inference& in) const {
  const TensorInfo& first = in.input(0);
  const size_t joined = checked_axis(axis, first.rank());
  Dims shape = first.shape;
  for (size_t k = 1; k < in.input_count(); ++k) {
    const TensorInfo& next = in.input(k);
    require(next.type == first.type || (is_real(next.type) && is_real(first.type)), "cannot join ", first.type, " and ",
            next.type);
    bool fits = next.rank() == first.rank();
    for (size_t a = 0; fits && a < first.rank(); ++a) {
      fits = a == joined || !conflict(shape[a], next.shape[a]);
      if (a == joined) {
        shape[a] = shape[a] + next.shape[a];
      } else if (next.shape[a].known()) {
        shape[a] = next.shape[a];
      }
    }
    require(fits, "cannot join shapes ", first.shape, " and ", next.shape, " along axis ", axis);
  }
  TensorInfo& out = in.output(uniform_or_float(first.type), shape);
  const bool holds_sizes = first.type == DataType::Int64 || first.type == DataType::Int32;
  if (holds_sizes && out.rank() == 1 && shape[0].known() && shape[0].number() <= kMaxTrackedSizes) {
    out.sizes = joined_sizes(in, shape[0].number());
  }
}

void Concat::evaluate(const Evaluation& io) const {
  int64_t start = 0;
  for (const Tensor& part : io.inputs) {
    copy(part, io.output().slice(axis, start, part.shape()[axis]));
    start += part.shape()[axis];
  }
}

void Pad::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  const std::vector<Dim> widths = in.sizes(1);
  check_axes(axes, x.rank());
  require(widths.size() == 2 * axes.size(), "widths ", widths, " are not two for each of axes ", axes);
  require(!in.has(2) || !conflict(product(in.input(2).shape), 1), "the value to pad with must be one number");

  Dims shape = x.shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x.shape[axes[i]];
    const Dim before = widths[i];
    const Dim after = widths[axes.size() + i];
    const Dim padded = shape[axes[i]] = size + before + after;
    if (!size.known() || !before.known() || !after.known()) continue;
    require(padded.number() >= 0 && std::min(before.number(), after.number()) > -(int64_t{1} << 56), "widths ", widths,
            " crop more than shape ", x.shape, " has");
    const bool has_source = KeptRun(size.number(), before.number(), after.number()).length > 0;
    require(mode == PadMode::Constant || has_source || padded == 0, "axis ", axes[i], " of shape ", x.shape,
            " leaves no elements to pad with");
  }
  in.output(uniform_or_float(x.type), shape);
}

int64_t Pad::source(int64_t index, int64_t size, int64_t before, int64_t after) const {
  const KeptRun kept(size, before, after);
  const int64_t i = index - kept.in_output;
  const int64_t length = kept.length;
  if (i >= 0 && i < length) return kept.in_input + i;
  const auto mirrored = [&](int64_t period, int64_t mirror) {
    const int64_t phase = modulo(i, period);
    return kept.in_input + (phase < length ? phase : mirror - phase);
  };
  switch (mode) {
    case PadMode::Constant: break;
    case PadMode::Edge: return kept.in_input + (i < 0 ? 0 : length - 1);
    case PadMode::Reflect: return mirrored(std::max<int64_t>(2 * length - 2, 1), 2 * length - 2);
    case PadMode::Symmetric: return mirrored(2 * length, 2 * length - 1);
    case PadMode::Wrap: return kept.in_input + modulo(i, length);
  }
  return -1;
}

void Pad::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  const Tensor& out = io.output();
  const Ints widths = integers(io.input(1));
  const Tensor value = io.has(2) ? converted(io.input(2).reshape({}), out.type()) : filled(out.type(), {}, 0);
  copy(value.broadcast(out.shape()), out);

  Tensor from = x;
  Tensor to = out;
  for (size_t i = 0; i < axes.size(); ++i) {
    const KeptRun kept(x.shape()[axes[i]], widths[i], widths[axes.size() + i]);
    from = from.slice(axes[i], kept.in_input, kept.length);
    to = to.slice(axes[i], kept.in_output, kept.length);
  }
  copy(from, to);
  if (mode == PadMode::Constant) return;

  // Each border copies whole slices of the output, so the later axes fill in the corners.
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t before = widths[i];
    for (int64_t index = 0; index < out.shape()[axis]; ++index) {
      const int64_t twin = source(index, x.shape()[axis], before, widths[axes.size() + i]) + before;
      if (twin != index) copy(out.slice(axis, twin, 1), out.slice(axis, index, 1));
    }
  }
}

std::optional<Op> Pad::permuted(const Ints& order) const { return Pad{permuted_axes(axes, order), mode}; }

FERRULE_DEFINE_OP(Transpose);
FERRULE_DEFINE_OP(Slice);
FERRULE_DEFINE_OP(Expand);
FERRULE_DEFINE_OP_ON_OBJECTS(Tile);
FERRULE_DEFINE_OP_ON_OBJECTS(Concat);
FERRULE_DEFINE_OP_ON_OBJECTS(Pad);

}  // namespace ferrule
