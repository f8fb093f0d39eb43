#include "runtime/session/device_ports.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/compile/listing.h"
#include "runtime/run/held_tensor.h"

namespace ferrule {

void check_device_tensor(const Tensor& tensor, const Program& program, const Value* value, const Port& port) {
  if (!tensor.device_handle()) return;
  const auto refuse = [&](const auto&... reason) { fail("'", port.name, "' is a device tensor, but ", reason...); };
  if (!tensor.is_contiguous() || tensor.offset() != 0) refuse("only a part of one");
  const auto times_returned = std::ranges::count(program.graph->outputs(), value);
  if (value->data || times_returned > (value->producer ? 1 : 0)) refuse("the host has to copy it");
  for (const Use& use : value->uses) {
    if (use.node && use.node->is_size_input(use.index)) refuse("a size depends on it");
  }
  if (const Task* task = find_host_task(program, value)) {
    refuse(describe(task->node()), " is on ", describe(*task).backend, ", which works in the host's memory");
  }
}

}  // namespace ferrule
