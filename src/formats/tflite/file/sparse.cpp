#include "formats/tflite/file/sparse.h"

#include "base/budget.h"
#include "base/fail.h"
#include "tensor/types.h"

// A sparse tensor is a tree with one level for each axis, and one more for each axis of its blocks. At a dense level a
// node has every child; at a compressed one, the children that its segment of a list of indices names. The leaves are
// the stored elements, in order.
namespace ferrule::tflite {
namespace {

struct Level {
  int64_t size;
  /// In the dense tensor.
  int64_t stride;
  bool is_compressed;
  Ints segments;
  Ints indices;
};

Ints read_index_list(const FlatTable& table, int type_field) {
  enum { kInt32 = 1, kUInt16, kUInt8 };
  const FlatTable list = table.table(type_field + 1);
  switch (table.get<uint8_t>(type_field)) {
    case kInt32: return list.integers(0);
    case kUInt16: return list.list<uint16_t, int64_t>(0);
    case kUInt8: return list.list<uint8_t, int64_t>(0);
    default: return {};
  }
}

std::vector<Level> read_levels(const FlatTable& sparsity, const Shape& shape) {
  enum { kOrder, kBlockMap, kLevels };
  enum { kFormat, kDenseSize, kSegmentsType, kSegments, kIndicesType };
  const Ints order = sparsity.integers(kOrder);
  const Ints blocked_axes = resolve_axes(sparsity.integers(kBlockMap), shape.size());
  const std::vector<FlatTable> tables = sparsity.tables(kLevels);
  require(is_permutation(order, shape.size() + blocked_axes.size()) && tables.size() == order.size(),
          "its sparse levels do not match its axes");

  const Shape dense_strides = contiguous_strides(shape);
  Ints sizes(shape.begin(), shape.end());
  Ints strides(dense_strides.begin(), dense_strides.end());
  const Ints level_of = inverse_permutation(order);
  for (const int64_t axis : blocked_axes) {
    const int64_t block = tables[level_of[sizes.size()]].integer(kDenseSize);
    require(block > 0 && sizes[axis] % block == 0, "its sparse blocks of ", block, " do not divide shape ", shape);
    sizes.push_back(block);
    strides.push_back(dense_strides[axis]);
    sizes[axis] /= block;
    strides[axis] *= block;
  }

  std::vector<Level> levels;
  for (size_t k = 0; k < order.size(); ++k) {
    levels.push_back({sizes[order[k]], strides[order[k]], tables[k].flag(kFormat),
                      read_index_list(tables[k], kSegmentsType), read_index_list(tables[k], kIndicesType)});
  }
  return levels;
}

class Scatterer {
 public:
  Scatterer(Bytes stored, const Tensor& dense)
      : stored_(stored), dense_(dense.data<std::byte>()), width_(byte_size(dense.data_type())) {}

  /// `node` counts the nodes of its level, and `position` is that of its first element in the dense tensor.
  void visit(std::span<const Level> levels, int64_t node, int64_t position) {
    if (levels.empty()) {
      require(stored_.size() >= width_, "it stores fewer elements than its sparse indices name");
      std::memcpy(dense_ + position * width_, stored_.data(), width_);
      stored_ = stored_.subspan(width_);
      return;
    }
    const Level& level = levels[0];
    if (!level.is_compressed) {
      for (int64_t i = 0; i < level.size; ++i) {
        visit(levels.subspan(1), node * level.size + i, position + i * level.stride);
      }
      return;
    }
    require(node + 1 < std::ssize(level.segments) && level.segments[node] >= 0 &&
                level.segments[node] <= level.segments[node + 1] &&
                level.segments[node + 1] <= std::ssize(level.indices),
            "a segment of its sparse indices is out of bounds");
    for (int64_t child = level.segments[node]; child < level.segments[node + 1]; ++child) {
      const int64_t index = level.indices[child];
      require(index >= 0 && index < level.size, "its sparse index ", index, " is out of bounds");
      visit(levels.subspan(1), child, position + index * level.stride);
    }
  }

 private:
  Bytes stored_;
  std::byte* dense_;
  size_t width_;
};

}  // namespace

Tensor densify(const TensorRecord& tensor) {
  // No trained model is this sparse, and a damaged shape must not exhaust the memory.
  constexpr int64_t kMaxElementsPerByte = 1 << 16;
  require(bit_width(tensor.type.data_type()) >= 8, "sparse ", tensor.type.data_type(), " is not supported");
  require(element_count(tensor.shape) / kMaxElementsPerByte <= std::ssize(tensor.data) + 256, "it has only ",
          tensor.data.size(), " bytes for the sparse shape ", tensor.shape);
  spend_folding(static_cast<double>(byte_size(tensor.type.data_type(), element_count(tensor.shape))));
  Tensor dense(tensor.type, tensor.shape);
  if (dense.size() == 0) return dense;
  const std::vector<Level> levels = read_levels(tensor.sparsity, tensor.shape);
  std::memset(dense.data(), 0, dense.byte_size());
  Scatterer(tensor.data, dense).visit(levels, 0, 0);
  return dense;
}

}  // namespace ferrule::tflite
