#pragma once

#include "ferrule/devices.h"

// A tensor from `device_tensor` has host memory that is never touched. It only reserves addresses, which travel through
// plans like any others, and by which a back end's step finds the handle.
namespace ferrule {

/// Whether the process has any. It takes no lock.
bool device_tensors_exist();
/// The handle of the device tensor that starts at `storage`; null if there is none.
void* device_handle(const void* storage);

}  // namespace ferrule
