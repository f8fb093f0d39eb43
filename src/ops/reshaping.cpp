#include "ferrule/ops/reshaping.h"

#include <algorithm>
#include <cmath>

#include "graph/define_op.h"
#include "tensor/quantized_views.h"

namespace ferrule {
namespace {

/// Adds the output that is input 0 with `shape`.
void output_reshaped(Inference& in, const Dims& shape) {
  const TensorInfo& x = in.input(0);
  in.output(is_uniform(x.type) ? x.type : reshaped_type(x.type, to_shape(x.shape), to_shape(shape)), shape).sizes =
      x.sizes;
}

/// The size that makes `others` hold as many elements as `from`. Sizes that both have cancel first, which keeps
/// symbols simple, and gives an empty tensor the size that it would have if it had elements.
Dim remaining_size(Dims from, const Dims& others) {
  Dim divisor = 1;
  for (const Dim& size : others) {
    Dim* twin = std::find(from.begin(), from.end(), size);
    if (twin != from.end()) {
      *twin = 1;
    } else {
      divisor = divisor * size;
    }
  }
  return divisor == 0 ? Dim(1) : product(from) / divisor;
}

/// `target` with its -1 filled in. Fails unless it holds as many elements as `from`.
Dims completed(const Dims& from, const Dims& target) {
  Dims shape = target;
  Dim* open = nullptr;
  for (Dim& size : shape) {
    if (!size.known() || size.number() >= 0) continue;
    require(size == -1 && !open, "shape ", target, " may have one -1, and no other negative size");
    open = &size;
    size = 1;
  }
  if (open) *open = remaining_size(from, shape);
  require(!conflict(product(from), product(shape)), "cannot reshape ", from, " to ", target);
  return shape;
}

/// `shape` with `middle` in place of axes [begin, end).
Dims spliced(const Dims& shape, size_t begin, size_t end, const Dims& middle) {
  Dims result(shape.begin(), shape.begin() + begin);
  for (const Dim& size : middle) result.push_back(size);
  for (size_t axis = end; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

Dim integer_range_length(Inference& in) {
  const Dim start = in.sizes(0)[0];
  const Dim limit = in.sizes(1)[0];
  const Dim step = in.sizes(2)[0];
  require(step != 0, "the step is 0");
  const Dim span = limit - start;
  if (!span.known() || !step.known()) return step == 1 ? span : Dim::opaque('r', span, step);
  return std::max<int64_t>(((span * -1) / step * -1).number(), 0);
}

Dim real_range_length(Inference& in) {
  const Tensor* start = in.data(0);
  const Tensor* limit = in.data(1);
  const Tensor* step = in.data(2);
  if (!start || !limit || !step) return Dim::fresh();
  const double from = reals(*start)[0];
  const double to = reals(*limit)[0];
  const double by = reals(*step)[0];
  require(by != 0, "the step is 0");
  const double length = std::ceil((to - from) / by);
  require(length < 0x1p56, "the range from ", from, " to ", to, " in steps of ", by, " is too long");
  return static_cast<int64_t>(std::max(length, 0.0));
}

}  // namespace

void Identity::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  in.output(x.type, x.shape).sizes = x.sizes;
}

void Reshape::infer(Inference& in) const {
  const Dims& from = in.input(0).shape;
  Dims target(in.sizes(1));
  for (size_t axis = 0; zero_copies && axis < target.size(); ++axis) {
    if (target[axis] != 0) continue;
    require(axis < from.size(), "the 0 at axis ", axis, " of the new shape has no size to copy from ", from);
    target[axis] = from[axis];
  }
  output_reshaped(in, completed(from, target));
}

void Squeeze::infer(Inference& in) const {
  const Dims& from = in.input(0).shape;
  check_axes(axes, from.size());
  Dims shape;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (contains(axes, static_cast<int64_t>(axis))) {
      require(!conflict(from[axis], 1), "cannot drop axis ", axis, " of shape ", from, ": its size is not 1");
    } else {
      shape.push_back(from[axis]);
    }
  }
  output_reshaped(in, shape);
}

void Unsqueeze::infer(Inference& in) const {
  Dims shape = in.input(0).shape;
  const size_t rank = shape.size() + axes.size();
  check_axes(axes, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (contains(axes, static_cast<int64_t>(axis))) shape.insert(axis, 1);
  }
  output_reshaped(in, shape);
}

void Flatten::infer(Inference& in) const {
  const Dims& from = in.input(0).shape;
  require(0 <= begin && begin <= end && end <= std::ssize(from), "cannot join axes ", begin, " to ", end, " of shape ",
          from);
  output_reshaped(in, spliced(from, begin, end, {product(from, begin, end)}));
}

void Unflatten::infer(Inference& in) const {
  const Dims& from = in.input(0).shape;
  const size_t split = checked_axis(axis, from.size());
  output_reshaped(in, spliced(from, split, split + 1, completed({from[split]}, Dims(sizes))));
}

void ShapeOf::infer(Inference& in) const {
  const Dims& shape = in.input(0).shape;
  TensorInfo& out = in.output(DataType::Int64, {std::ssize(shape)});
  out.sizes.assign(shape.begin(), shape.end());
  if (shape.empty()) out.data = Tensor(DataType::Int64, {0});
}

void ShapeOf::evaluate(const Evaluation& io) const { store(io.output(), io.input(0).shape()); }

void Range::infer(Inference& in) const {
  const ElementType& type = in.input(0).type;
  for (size_t k = 0; k < 3; ++k) {
    const TensorInfo& bound = in.input(k);
    require(bound.type == type, "a range cannot mix ", type, " and ", bound.type);
    require(!conflict(product(bound.shape), 1), "input ", k, " must be one number, but has shape ", bound.shape);
  }
  in.output(type, {is_real(type) ? real_range_length(in) : integer_range_length(in)});
}

void Range::evaluate(const Evaluation& io) const {
  const auto fill = [&](auto read) {
    const auto start = read(io.input(0))[0];
    const auto step = read(io.input(2))[0];
    decltype(read(io.input(0))) values(io.output().size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<decltype(step)>(i) * step;
    store(io.output(), values);
  };
  if (is_real(io.input(0).type())) {
    fill(reals);
  } else {
    fill(integers);
  }
}

FERRULE_DEFINE_OP(Identity);
FERRULE_DEFINE_OP(Reshape);
FERRULE_DEFINE_OP(Squeeze);
FERRULE_DEFINE_OP(Unsqueeze);
FERRULE_DEFINE_OP(Flatten);
FERRULE_DEFINE_OP(Unflatten);
FERRULE_DEFINE_OP_ON_OBJECTS(ShapeOf);
FERRULE_DEFINE_OP(Range);

}  // namespace ferrule
