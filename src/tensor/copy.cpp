#include <cstring>

#include "base/fail.h"
#include "ferrule/tensor.h"
#include "tensor/elements.h"
#include "tensor/objects.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

template <int64_t Width>
void copy_bits(const Tensor& from, const Tensor& to) {
  Shape rows = from.shape();
  std::array<Shape, 2> strides{from.strides(), to.strides()};
  merge_axes(rows, strides);
  const int64_t length = rows.back();
  const int64_t source_step = strides[0].back() * Width;
  const int64_t target_step = strides[1].back() * Width;
  rows.pop_back();
  const auto* first_source = from.data<const std::byte>();
  auto* first_target = to.data<std::byte>();
  Shape row(rows.size(), 0);
  do {
    const std::byte* source = first_source + offset_of(row, strides[0]) * Width;
    std::byte* target = first_target + offset_of(row, strides[1]) * Width;
    if (source_step == Width && target_step == Width) {
      std::memcpy(target, source, length * Width);
    } else {
      for (int64_t i = 0; i < length; ++i) std::memcpy(target + i * target_step, source + i * source_step, Width);
    }
  } while (next_index(row, rows));
}

}  // namespace

void copy(const Tensor& from, const Tensor& to) {
  require(from.shape() == to.shape(), "cannot copy shape ", from.shape(), " to ", to.shape());
  require(!from.device_handle() && !to.device_handle(), "the host cannot copy a device tensor");
  if (holds_objects(from.type()) || holds_objects(to.type())) {
    require(from.type() == to.type(), "cannot copy ", from.type(), " to ", to.type());
    require(ObjectTable::of(from) == ObjectTable::of(to), "a tensor of strings cannot be written to: make a new one");
  }
  if (from.size() == 0) return;
  if (from.type() == to.type()) {
    switch (bit_width(from.data_type())) {
      case 8: return copy_bits<1>(from, to);
      case 16: return copy_bits<2>(from, to);
      case 32: return copy_bits<4>(from, to);
      case 64: return copy_bits<8>(from, to);
      default: return store(to, integers(from));
    }
  }
  if (to.type() == DataType::Float32 && to.is_contiguous() && bit_width(from.data_type()) <= 16) {
    read_floats(from, to.data<float>());
  } else if (is_real(from.type()) || is_real(to.type())) {
    store(to, reals(from));
  } else {
    store(to, integers(from));
  }
}

}  // namespace ferrule
