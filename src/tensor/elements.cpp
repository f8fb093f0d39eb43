#include "tensor/elements.h"

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/half.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

// A codec reads and writes element `i` of some storage. Bytes of a mapped file may be unaligned, hence memcpy.

template <class T>
struct PlainCodec {
  using Number = T;
  static T get(const std::byte* storage, int64_t i) {
    T number;
    std::memcpy(&number, storage + i * static_cast<int64_t>(sizeof(T)), sizeof(T));
    return number;
  }
  static void set(std::byte* storage, int64_t i, T number) {
    std::memcpy(storage + i * static_cast<int64_t>(sizeof(T)), &number, sizeof(T));
  }
};

struct BoolCodec {
  using Number = bool;
  static bool get(const std::byte* storage, int64_t i) { return storage[i] != std::byte{0}; }
  static void set(std::byte* storage, int64_t i, bool flag) { storage[i] = static_cast<std::byte>(flag); }
};

template <class Wide, float (*Widen)(uint16_t), uint16_t (*Narrow)(Wide)>
struct HalfCodec {
  using Number = Wide;
  static Wide get(const std::byte* storage, int64_t i) { return Widen(PlainCodec<uint16_t>::get(storage, i)); }
  static void set(std::byte* storage, int64_t i, Wide number) { PlainCodec<uint16_t>::set(storage, i, Narrow(number)); }
};

template <bool Signed>
struct NibbleCodec {
  using Number = int;
  static int get(const std::byte* storage, int64_t i) {
    const int nibble = static_cast<int>(storage[i / 2] >> (i % 2 * 4)) & 0xF;
    return Signed ? (nibble ^ 8) - 8 : nibble;
  }
  static void set(std::byte* storage, int64_t i, int number) {
    const auto shift = i % 2 * 4;
    storage[i / 2] = (storage[i / 2] & (std::byte{0xF0} >> shift)) | static_cast<std::byte>(number & 0xF) << shift;
  }
};

template <class Use>
void with_codec(DataType type, Use use) {
  switch (type) {
    case DataType::Float32: return use(PlainCodec<float>{});
    case DataType::Float16: return use(HalfCodec<double, float16_to_float, to_float16>{});
    case DataType::BFloat16: return use(HalfCodec<float, bfloat16_to_float, to_bfloat16>{});
    case DataType::Float64: return use(PlainCodec<double>{});
    case DataType::Int8: return use(PlainCodec<int8_t>{});
    case DataType::UInt8: return use(PlainCodec<uint8_t>{});
    case DataType::Int16: return use(PlainCodec<int16_t>{});
    case DataType::UInt16: return use(PlainCodec<uint16_t>{});
    case DataType::Int32: return use(PlainCodec<int32_t>{});
    case DataType::UInt32: return use(PlainCodec<uint32_t>{});
    case DataType::String:
    case DataType::Sequence:
    case DataType::Int64: return use(PlainCodec<int64_t>{});
    case DataType::UInt64: return use(PlainCodec<uint64_t>{});
    case DataType::Bool: return use(BoolCodec{});
    case DataType::Int4: return use(NibbleCodec<true>{});
    case DataType::UInt4: return use(NibbleCodec<false>{});
  }
}

/// Calls `visit(codec, row-major position, position in storage)` for each element.
template <class Visit>
void for_each_element(const Tensor& tensor, Visit visit) {
  if (tensor.size() == 0) return;
  Shape rows = tensor.shape();
  Shape strides = tensor.strides();
  merge_axes(rows, {&strides, 1});
  const int64_t length = rows.back();
  const int64_t step = strides.back();
  rows.pop_back();
  with_codec(tensor.data_type(), [&](auto codec) {
    Shape row(rows.size(), 0);
    int64_t done = 0;
    do {
      const int64_t first = tensor.offset() + offset_of(row, strides);
      for (int64_t i = 0; i < length; ++i) visit(codec, done + i, first + i * step);
      done += length;
    } while (next_index(row, rows));
  });
}

/// Calls `visit(row-major position, scale, zero point)` for each element of a quantised tensor.
template <class Visit>
void for_each_parameter(const Tensor& tensor, Visit visit) {
  const Quantization& quantization = *tensor.type().quantization();
  const auto visit_run = [&](int64_t first, int64_t count, int64_t parameter, int64_t parameter_step) {
    for (int64_t i = 0; i < count; ++i, parameter += parameter_step) {
      visit(first + i, quantization.scales[parameter], quantization.zero_points[parameter]);
    }
  };
  if (quantization.per_tensor()) return visit_run(0, tensor.size(), 0, 0);

  const Shape grid = parameter_shape(quantization, tensor.shape());
  require(element_count(grid) == std::ssize(quantization.scales), "the scales do not fit shape ", tensor.shape());
  const auto [outer, length, inner] = AxisSplit(tensor.shape(), quantization.axis);
  const int64_t block = quantization.block_size;
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t i = 0; i < length; ++i) {
      const int64_t parameter = block > 0 ? (o * grid[quantization.axis] + i / block) * inner : i;
      visit_run((o * length + i) * inner, inner, parameter, block > 0 ? 1 : 0);
    }
  }
}

int64_t truncate(double value, DataType type) {
  if (type == DataType::Bool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (type == DataType::UInt64 && value >= 0x1p63) {
    return value >= 0x1p64 ? -1 : static_cast<int64_t>(static_cast<uint64_t>(value));
  }
  const IntegerRange range = range_of(type);
  if (value >= static_cast<double>(range.highest)) return range.highest;
  return value <= static_cast<double>(range.lowest) ? range.lowest : static_cast<int64_t>(value);
}

template <class Number>
void read_stored(const Tensor& tensor, Number* out) {
  const auto* storage = static_cast<const std::byte*>(tensor.storage());
  for_each_element(tensor,
                   [=](auto codec, int64_t i, int64_t at) { out[i] = static_cast<Number>(codec.get(storage, at)); });
}

template <class Real>
void read_real(const Tensor& tensor, Real* out) {
  read_stored(tensor, out);
  if (!tensor.type().quantization()) return;
  for_each_parameter(tensor, [=](int64_t i, float scale, int32_t zero_point) {
    out[i] = (out[i] - static_cast<Real>(zero_point)) * scale;
  });
}

template <class Number>
void write_stored(const Tensor& tensor, std::span<const Number> values) {
  auto* storage = static_cast<std::byte*>(tensor.storage());
  for_each_element(tensor, [=]<class Codec>(Codec codec, int64_t i, int64_t at) {
    codec.set(storage, at, static_cast<typename Codec::Number>(values[i]));
  });
}

}  // namespace

Reals reals(const Tensor& tensor) {
  Reals values(tensor.size());
  read_real(tensor, values.data());
  return values;
}

void read_floats(const Tensor& tensor, float* out) { read_real(tensor, out); }

void read_reals(const Tensor& tensor, double* out) { read_real(tensor, out); }
void read_integers(const Tensor& tensor, int64_t* out) { read_stored(tensor, out); }
void read_integers(const Tensor& tensor, int16_t* out) { read_stored(tensor, out); }

Ints integers(const Tensor& tensor) {
  Ints values;
  if (is_float(tensor.data_type())) {
    for (const double value : reals(tensor)) values.push_back(truncate(value, DataType::Int64));
  } else {
    values.resize(tensor.size());
    read_stored(tensor, values.data());
  }
  return values;
}

void store(const Tensor& tensor, std::span<const double> values) {
  require(std::ssize(values) == tensor.size(), values.size(), " values do not fill shape ", tensor.shape());
  const DataType type = tensor.data_type();
  if (is_float(type)) return write_stored(tensor, values);
  Ints stored(values.size());
  if (tensor.type().quantization()) {
    const IntegerRange range = range_of(type);
    for_each_parameter(tensor, [&](int64_t i, float scale, int32_t zero_point) {
      stored[i] = quantize(values[i], scale, zero_point, range);
    });
  } else {
    for (size_t i = 0; i < values.size(); ++i) stored[i] = truncate(values[i], type);
  }
  store(tensor, stored);
}

void store(const Tensor& tensor, std::span<const int64_t> values) {
  require(std::ssize(values) == tensor.size(), values.size(), " values do not fill shape ", tensor.shape());
  write_stored(tensor, values);
}

Tensor tensor_of_reals(ElementType type, const Shape& shape, const Reals& values) {
  Tensor tensor(std::move(type), shape);
  store(tensor, values);
  return tensor;
}

Tensor tensor_of_integers(ElementType type, const Shape& shape, const Ints& values) {
  Tensor tensor(std::move(type), shape);
  store(tensor, values);
  return tensor;
}

Tensor filled(ElementType type, const Shape& shape, double value) {
  return tensor_of_reals(std::move(type), {}, {value}).broadcast(shape);
}

Tensor converted(const Tensor& tensor, const ElementType& type) {
  if (tensor.type() == type) return tensor.contiguous();
  Tensor result(type, tensor.shape());
  copy(tensor, result);
  return result;
}

}  // namespace ferrule
