#include "ferrule/ops/indexing.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ops/integers.h"
#include "ops/operands.h"

// Each operator first turns its indices into the offsets of rows, where a row is what the indices leave unindexed.
namespace ferrule {
namespace {

const TensorInfo& index_input(const Inference& in) {
  const TensorInfo& indices = in.input(1);
  require(!is_real(indices.type) && indices.type != DataType::Bool, "the indices are ", indices.type, ", not integers");
  return indices;
}

template <class T>
PerAxis<T> part(const PerAxis<T>& items, size_t begin, size_t end) {
  return {items.begin() + begin, items.begin() + end};
}

Dims joined(Dims front, const Dims& back) {
  for (const Dim& size : back) front.push_back(size);
  return front;
}

/// Where each index of the first `axes` axes starts, in row-major order.
Ints leading_offsets(const Tensor& x, size_t axes) {
  Ints offsets;
  for_each_index(part(x.shape(), 0, axes),
                 [&](const Shape& index) { offsets.push_back(offset_of(index, x.strides())); });
  return offsets;
}

void copy_row(std::byte* to, const std::byte* from, size_t bytes) {
  // Single floats are common, and a constant size makes each a move instead of a call.
  if (bytes == sizeof(float)) {
    std::memcpy(to, from, sizeof(float));
  } else {
    std::memcpy(to, from, bytes);
  }
}

/// Fills `out` with the rows of `x` at `offsets`. A row spans the axes from `row_axis` on, and `x` has a uniform type.
void gather_rows(const Tensor& x, size_t row_axis, const Ints& offsets, const Tensor& out) {
  const Tensor row = x.as_strided(part(x.shape(), row_axis, x.rank()), part(x.strides(), row_axis, x.rank()), 0);
  const Tensor rows = x.type() == out.type() ? out : Tensor(x.type(), out.shape());
  const int64_t width = bit_width(x.data_type()) / 8;
  if (width > 0 && row.is_contiguous()) {
    const size_t bytes = row.byte_size();
    const auto* from = x.data<const std::byte>();
    auto* to = rows.data<std::byte>();
    for (size_t i = 0; i < offsets.size(); ++i) copy_row(to + i * bytes, from + offsets[i] * width, bytes);
  } else {
    const Shape dense = contiguous_strides(row.shape());
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      copy(x.as_strided(row.shape(), row.strides(), x.offset() + offsets[i]),
           rows.as_strided(row.shape(), dense, rows.offset() + i * row.size()));
    }
  }
  if (x.type() != out.type()) copy(rows, out);
}

/// For a table with many scales, which slices keep track of. Only the rows that are read get dequantised.
void gather_dequantized(const Tensor& table, size_t axis, const Ints& indices, const Tensor& out) {
  const Quantization& quantization = *table.type().quantization();
  const int64_t block = quantization.axis == static_cast<int>(axis) ? std::max<int64_t>(quantization.block_size, 1) : 1;
  Shape shape = table.shape();
  shape[axis] = std::ssize(indices);
  const Tensor rows = out.reshape(shape);
  for (int64_t i = 0; i < shape[axis]; ++i) {
    const int64_t first = indices[i] / block * block;
    const Tensor whole_block = table.slice(axis, first, std::min(block, table.shape()[axis] - first));
    copy(converted(whole_block, out.type()).slice(axis, indices[i] - first, 1), rows.slice(axis, i, 1));
  }
}

/// The offsets in `x` of the elements that GatherElements and ScatterElements address.
Ints element_offsets(const Tensor& x, size_t axis, const Tensor& indices) {
  Ints offsets = integers(indices);
  Shape strides = x.strides();
  const int64_t step = std::exchange(strides[axis], 0);
  auto offset = offsets.begin();
  for_each_index(indices.shape(), [&](const Shape& index) {
    *offset = offset_of(index, strides) + resolve_index(*offset, x.shape()[axis]) * step;
    ++offset;
  });
  return offsets;
}

void check_element_indices(const Dims& x, int64_t axis, const Dims& indices) {
  const size_t indexed = checked_axis(axis, x.size());
  require(indices.size() == x.size(), "indices of shape ", indices, " do not have the rank of the data, ", x);
  for (size_t other = 0; other < x.size(); ++other) {
    if (other == indexed || !x[other].known() || !indices[other].known()) continue;
    require(indices[other].number() <= x[other].number(), "indices of shape ", indices, " overhang the data, ", x);
  }
}

/// The offsets in `x` of the rows that GatherNd and ScatterNd address.
Ints row_offsets(const Tensor& x, size_t batch_axes, const Tensor& indices) {
  const Ints positions = integers(indices);
  const auto depth = static_cast<size_t>(indices.shape().back());
  const int64_t rows_per_batch = product(indices.shape(), batch_axes, indices.rank() - 1);
  Ints offsets;
  auto position = positions.begin();
  for (const int64_t batch : leading_offsets(x, batch_axes)) {
    for (int64_t row = 0; row < rows_per_batch; ++row) {
      int64_t offset = batch;
      for (size_t axis = batch_axes; axis < batch_axes + depth; ++axis) {
        offset += resolve_index(*position++, x.shape()[axis]) * x.strides()[axis];
      }
      offsets.push_back(offset);
    }
  }
  return offsets;
}

void check_batch_axes(const Dims& x, const Dims& indices, int64_t batch_axes, size_t most) {
  require(batch_axes >= 0 && static_cast<size_t>(batch_axes) <= most, batch_axes,
          " batch axes do not suit data of shape ", x, " and indices of shape ", indices);
  require(!shapes_conflict(part(x, 0, batch_axes), part(indices, 0, batch_axes)), "the batch axes of the data, ", x,
          ", differ from those of the indices, ", indices);
}

/// The shape of all the rows that GatherNd and ScatterNd address.
Dims addressed_shape(const Dims& x, const Dims& indices, int64_t batch_axes) {
  require(!indices.empty(), "the indices need at least one axis");
  check_batch_axes(x, indices, batch_axes, std::min(x.size(), indices.size() - 1));
  const auto row_axis = static_cast<size_t>(batch_axes + indices.back().number());
  require(row_axis <= x.size(), "indices of shape ", indices, " address more axes than shape ", x, " has");
  return joined(part(indices, 0, indices.size() - 1), part(x, row_axis, x.size()));
}

void infer_scatter(Inference& in, const Dims& addressed) {
  const TensorInfo& x = in.input(0);
  const TensorInfo& updates = in.input(2);
  require(x.type == updates.type || (is_real(x.type) && is_real(updates.type)), "cannot write ", updates.type, " into ",
          x.type);
  require(!shapes_conflict(updates.shape, addressed), "the updates have shape ", updates.shape, ", not ", addressed);
  in.output(uniform_or_float(x.type), x.shape);
}

/// `Wrapping` is the type to add and multiply in: unsigned for integers, so that overflow is defined.
template <class Wrapping, class Number>
Number combined(ScatterMode mode, Number old, Number update) {
  switch (mode) {
    case ScatterMode::Add: return static_cast<Number>(static_cast<Wrapping>(old) + static_cast<Wrapping>(update));
    case ScatterMode::Mul: return static_cast<Number>(static_cast<Wrapping>(old) * static_cast<Wrapping>(update));
    case ScatterMode::Min: return std::min(old, update);
    case ScatterMode::Max: return std::max(old, update);
    default: return update;
  }
}

template <class Wrapping, class Numbers>
void combine_rows(ScatterMode mode, Numbers values, const Ints& offsets, const Numbers& updates, const Tensor& out) {
  const size_t length = updates.size() / offsets.size();
  for (size_t i = 0; i < updates.size(); ++i) {
    auto& value = values[offsets[i / length] + i % length];
    value = combined<Wrapping>(mode, value, updates[i]);
  }
  store(out, values);
}

/// `offsets` are those of the rows in the output.
void scatter_rows(const Evaluation& io, ScatterMode mode, const Ints& offsets) {
  const Tensor& x = io.input(0);
  const Tensor& updates = io.input(2);
  const Tensor& out = io.output();
  const int64_t width = bit_width(out.data_type()) / 8;
  if (updates.size() == 0) {
    copy(x, out);
  } else if (mode == ScatterMode::Replace && width > 0) {
    copy(x, out);
    const Tensor rows = converted(updates, out.type());
    const size_t bytes = rows.byte_size() / offsets.size();
    const auto* from = rows.data<const std::byte>();
    auto* to = out.data<std::byte>();
    for (size_t i = 0; i < offsets.size(); ++i) copy_row(to + offsets[i] * width, from + i * bytes, bytes);
  } else if (is_real(x.type())) {
    combine_rows<double>(mode, reals(x), offsets, reals(updates), out);
  } else {
    combine_rows<uint64_t>(mode, integers(x), offsets, integers(updates), out);
  }
}

Tensor with_uniform_type(const Tensor& x) { return is_uniform(x.type()) ? x : converted(x, DataType::Float32); }

}  // namespace

void Gather::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  const TensorInfo& indices = index_input(in);
  const size_t along = checked_axis(axis, x.rank());
  check_batch_axes(x.shape, indices.shape, batch_axes, std::min(along, indices.rank()));
  const Dims front = joined(part(x.shape, 0, along), part(indices.shape, batch_axes, indices.rank()));
  TensorInfo& out = in.output(uniform_or_float(x.type), joined(front, part(x.shape, along + 1, x.rank())));

  if (x.sizes.empty() || x.rank() != 1 || out.rank() > 1 || !indices.data) return;
  for (const int64_t index : integers(indices.data)) {
    out.sizes.push_back(x.sizes[resolve_index(index, std::ssize(x.sizes))]);
  }
}

void Gather::evaluate(const Evaluation& io) const {
  Ints indices = integers(io.input(1));
  for (int64_t& index : indices) index = resolve_index(index, io.input(0).shape()[axis]);
  if (!is_uniform(io.input(0).type()) && batch_axes == 0) {
    return gather_dequantized(io.input(0), axis, indices, io.output());
  }

  const Tensor x = with_uniform_type(io.input(0));
  const Ints starts = leading_offsets(x, axis);
  const size_t batches = product(x.shape(), 0, batch_axes);
  const size_t count = indices.size() / batches;
  Ints offsets;
  offsets.reserve(starts.size() * count);
  for (size_t outer = 0; outer < starts.size(); ++outer) {
    const size_t batch = outer / (starts.size() / batches);
    for (size_t i = 0; i < count; ++i)
      offsets.push_back(starts[outer] + indices[batch * count + i] * x.strides()[axis]);
  }
  gather_rows(x, axis + 1, offsets, io.output());
}

void GatherElements::infer(Inference& in) const {
  check_element_indices(in.input(0).shape, axis, index_input(in).shape);
  in.output(uniform_or_float(in.input(0).type), in.input(1).shape);
}

void GatherElements::evaluate(const Evaluation& io) const {
  const Tensor x = with_uniform_type(io.input(0));
  gather_rows(x, x.rank(), element_offsets(x, axis, io.input(1)), io.output());
}

void GatherNd::infer(Inference& in) const {
  in.output(uniform_or_float(in.input(0).type), addressed_shape(in.input(0).shape, index_input(in).shape, batch_axes));
}

void GatherNd::evaluate(const Evaluation& io) const {
  const Tensor x = with_uniform_type(io.input(0));
  gather_rows(x, batch_axes + io.input(1).shape().back(), row_offsets(x, batch_axes, io.input(1)), io.output());
}

void ScatterElements::infer(Inference& in) const {
  check_element_indices(in.input(0).shape, axis, index_input(in).shape);
  infer_scatter(in, in.input(1).shape);
}

void ScatterElements::evaluate(const Evaluation& io) const {
  scatter_rows(io, mode, element_offsets(unbound_tensor({}, io.output().shape()), axis, io.input(1)));
}

void ScatterNd::infer(Inference& in) const {
  infer_scatter(in, addressed_shape(in.input(0).shape, index_input(in).shape, 0));
}

void ScatterNd::evaluate(const Evaluation& io) const {
  scatter_rows(io, mode, row_offsets(unbound_tensor({}, io.output().shape()), 0, io.input(1)));
}

FERRULE_DEFINE_OP_ON_OBJECTS(Gather);
FERRULE_DEFINE_OP_ON_OBJECTS(GatherElements);
FERRULE_DEFINE_OP_ON_OBJECTS(GatherNd);
FERRULE_DEFINE_OP_ON_OBJECTS(ScatterElements);
FERRULE_DEFINE_OP_ON_OBJECTS(ScatterNd);

}  // namespace ferrule
