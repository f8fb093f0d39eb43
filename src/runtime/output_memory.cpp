#include "runtime/output_memory.h"

#include <mutex>
#include <utility>

#include "base/memory.h"
#include "tensor/types.h"

namespace ferrule {

struct OutputMemory::Spare {
  struct Block {
    std::shared_ptr<std::byte> memory;
    size_t bytes = 0;
  };

  Block exchange(Block other) {
    const std::lock_guard lock(mutex);
    return std::exchange(block, std::move(other));
  }

  std::mutex mutex;
  Block block;
};

Tensor OutputMemory::make(const ElementType& type, const Shape& shape) {
  constexpr size_t kLarge = 128 << 10;
  const size_t bytes = byte_size(type.data_type(), element_count(shape));
  if (bytes < kLarge) return {type, shape};
  if (!spare_) spare_ = std::make_shared<Spare>();
  Spare::Block block = spare_->exchange({});
  if (block.bytes < bytes || block.bytes / 2 > bytes) block = {allocate(bytes), bytes};
  const auto give_back = [block, weak = std::weak_ptr(spare_)](const void* /*memory*/) {
    if (const std::shared_ptr<Spare> spare = weak.lock()) spare->exchange(block);
  };
  return {type, shape, block.memory.get(), std::shared_ptr<const void>(block.memory.get(), give_back)};
}

}  // namespace ferrule
