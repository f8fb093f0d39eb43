#include "runtime/session/output_memory.h"

#include <atomic>

#include "base/memory.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

struct Block {
  std::shared_ptr<std::byte> memory;
  size_t bytes;
};

}  // namespace

struct OutputMemory::Spare {
  ~Spare() { exchange(nullptr); }
  std::unique_ptr<Block> exchange(std::unique_ptr<Block> other) {
    return std::unique_ptr<Block>(block.exchange(other.release()));
  }

  std::atomic<Block*> block = nullptr;
};

Tensor OutputMemory::make(const ElementType& type, const Shape& shape) {
  constexpr size_t kLarge = 128 << 10;
  const size_t bytes = byte_size(type.data_type(), element_count(shape));
  if (bytes < kLarge) return {type, shape};
  if (!spare_) spare_ = std::make_shared<Spare>();
  std::unique_ptr<Block> block = spare_->exchange(nullptr);
  if (!block || block->bytes < bytes || block->bytes / 2 > bytes) {
    block = std::make_unique<Block>(Block{allocate(bytes), bytes});
  }
  const auto give_back = [weak = std::weak_ptr(spare_)](Block* dropped) {
    std::unique_ptr<Block> owned(dropped);
    if (const std::shared_ptr<Spare> spare = weak.lock()) spare->exchange(std::move(owned));
  };
  const std::shared_ptr<Block> lent(block.release(), give_back);
  return {type, shape, lent->memory.get(), lent};
}

}  // namespace ferrule
