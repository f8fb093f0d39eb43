#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ferrule/list_view.h"
#include "ferrule/tensor.h"

namespace ferrule {

/// A back end, and what it can run on here.
struct BackendInfo {
  std::string name;
  /// The plug-in; empty for a back end that is none.
  std::string file;
  /// A line about each.
  std::vector<std::string> devices;
  /// Why it cannot be used; empty if it can.
  std::string problem;
};

/// Every back end there is. The folders are as for LoadOptions::plugin_folders.
FERRULE_API std::vector<BackendInfo> list_backends(ListView<std::string> plugin_folders = {});

/// ferrule's name for a back end that may have one of Arm NN's: CpuRef, CpuAcc, GpuAcc or GpuFsa.
FERRULE_API std::string own_backend_name(const std::string& name);

/// The caller's source of memory for a back end's weights and working tensors. Any thread may call it.
class Allocator {
 public:
  virtual ~Allocator() = default;
  /// Memory that lasts as long as the pointer's copies do; null if there is none left.
  virtual std::shared_ptr<void> allocate(size_t bytes, size_t alignment) = 0;
};

/// Stands for contiguous elements in a device's memory, such as a `cl_mem`, which must outlive it. Given as an input or
/// an output of a run, it is used where it is. The run is refused if the host would have to touch the elements, and the
/// tensor's own `data` is null.
FERRULE_API Tensor device_tensor(ElementType type, const Shape& shape,
                                 void* handle);  // NOLINT(*-redundant-declaration)

}  // namespace ferrule
