#pragma once

#include "runtime/compile/program.h"

namespace ferrule {

/// If `tensor` is a device tensor, fails unless the program can take it for `value`, one of its inputs or outputs,
/// with the host never touching the elements.
void check_device_tensor(const Tensor& tensor, const Program& program, const Value* value, const Port& port);

}  // namespace ferrule
