#include "backends/plugins/device_tensors.h"

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "base/fail.h"
#include "base/memory.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

struct Handles {
  std::mutex mutex;
  std::unordered_map<const void*, void*> by_address;
};

std::atomic<size_t> living_tensors = 0;

/// Never destroyed, since a tensor may be.
Handles& handles() {
  static auto* const shared = new Handles;
  return *shared;
}

class Reservation {
 public:
  Reservation(size_t bytes, void* handle) : addresses_(allocate(bytes + 1)) {
    const std::lock_guard lock(handles().mutex);
    handles().by_address[address()] = handle;
    ++living_tensors;
  }
  Reservation(const Reservation&) = delete;
  ~Reservation() {
    const std::lock_guard lock(handles().mutex);
    handles().by_address.erase(address());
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
  const std::lock_guard lock(handles().mutex);
  const auto found = handles().by_address.find(storage);
  return found == handles().by_address.end() ? nullptr : found->second;
}

}  // namespace ferrule
