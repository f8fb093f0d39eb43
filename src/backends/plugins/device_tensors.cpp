#include "backends/plugins/device_tensors.h"

#include <atomic>
#include <unordered_map>

#include "base/fail.h"
#include "base/locks.h"
#include "base/made_once.h"
#include "base/memory.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

std::atomic<size_t> living_tensors = 0;

/// By the address that stands in for each. A TableLock guards them.
std::unordered_map<const void*, void*>& handles() {
  return made_once([] { return std::unordered_map<const void*, void*>(); });
}

class Reservation {
 public:
  Reservation(size_t bytes, void* handle) : addresses_(allocate(bytes + 1)) {
    const TableLock lock;
    handles()[address()] = handle;
    ++living_tensors;
  }
  Reservation(const Reservation&) = delete;
  ~Reservation() {
    const TableLock lock;
    handles().erase(address());
    --living_tensors;
  }

  void* address() const { return addresses_.get(); }

 private:
  std::shared_ptr<std::byte> addresses_;
};

}  // namespace

Tensor device_tensor(ElementType type, const Shape& shape, void* handle) {
  require(handle != nullptr, "a device tensor needs a handle");
  const auto reservation = std::make_shared<Reservation>(byte_size(type.data_type(), element_count(shape)), handle);
  return {std::move(type), shape, reservation->address(), reservation};
}

bool device_tensors_exist() { return living_tensors > 0; }

void* device_handle(const void* storage) {
  if (!device_tensors_exist()) return nullptr;
  const TableLock lock;
  const auto found = handles().find(storage);
  return found == handles().end() ? nullptr : found->second;
}

}  // namespace ferrule
