#include "runtime/run/control_flow_runner.h"

#include <limits>

#include "base/budget.h"
#include "base/fail.h"
#include "ops/control_flow.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

Binding binding_of(const Value* value, std::span<const Binding> bindings) {
  return value->data ? Binding{value->data.shape(), value->data.data()} : bindings[value->id];
}

template <class T>
T only_element(const Binding& binding, std::string_view what) {
  require(element_count(binding.shape) == 1, what, " must have one element, not shape ", binding.shape);
  return *static_cast<const T*>(binding.data);
}

bool holds(const Binding& condition) { return only_element<uint8_t>(condition, "the condition") != 0; }

/// Whether only its limit can end the loop.
bool is_counted(const Program& body) {
  const Tensor& again = body.graph->outputs()[0]->data;
  return again && holds({again.shape(), again.data()});
}

void check_further_trips(const Workspace& workspace, uint64_t count) {
  const uint64_t limit = workspace.limits.loop_trips;
  if (count <= limit - workspace.trips) return;
  fail(past_limit(text("the run makes ", std::to_string(workspace.trips + count), " trips or more"), "loop_trips",
                  limit));
}

}  // namespace

ControlFlowRunner::ControlFlowRunner(const Stage& stage, const std::shared_ptr<double>& held_bytes)
    : stage_(stage),
      node_(stage.control_flow->node()),
      held_bytes_(held_bytes),
      results_(stage.bodies.front().graph->outputs().size()) {
  for (const Program& body : stage.bodies) bodies_.emplace_back(body, held_bytes);
  if (const auto* loop = node_.as<Loop>()) {
    previous_.resize(results_.size());
    scans_.resize(node_.outputs.size() - loop->carried);
  }
}

void ControlFlowRunner::run(Workspace& workspace, std::span<Binding> bindings) {
  try {
    arguments_.clear();
    if (node_.as<If>()) return run_if(workspace, bindings);
    run_loop(workspace, bindings);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    fail(describe(node_), ": ", error.what());
  }
}

void ControlFlowRunner::run_body(size_t index, Workspace& workspace) {
  const Values& outputs = stage_.bodies[index].graph->outputs();
  bodies_[index].run(workspace, arguments_, [&](size_t output, const Shape& shape) {
    return results_[output].resize(outputs[output]->type.data_type(), shape);
  });
}

void ControlFlowRunner::rehearse_branches(size_t preferred, Workspace& workspace) {
  // A branch may well not suit inputs that never choose it.
  succeeds([&] { run_body(1 - preferred, workspace); });
  if (succeeds([&] { run_body(preferred, workspace); })) return;
  require(--workspace.rehearsal->trips_left >= 0, "the rehearsal is too long");  // Nested retries would be exponential.
  run_body(1 - preferred, workspace);
}

void ControlFlowRunner::run_if(Workspace& workspace, std::span<Binding> bindings) {
  for (size_t k = 1; k < node_.inputs.size(); ++k) arguments_.push_back(binding_of(node_.input(k), bindings));
  const size_t branch = holds(binding_of(node_.input(0), bindings)) ? 0 : 1;
  if (workspace.rehearsal) {
    rehearse_branches(workspace.rehearsal->contrary ? 1 - branch : branch, workspace);
  } else {
    run_body(branch, workspace);
  }
  for (size_t k = 0; k < node_.outputs.size(); ++k) bindings[node_.output(k)->id] = results_[k].binding;
}

void ControlFlowRunner::grow(Scan& scan, size_t bytes, const Workspace& workspace) {
  const Limits& limits = workspace.limits;
  const size_t before = scan.bytes.capacity();
  check_tensor_bytes(limits, static_cast<double>(bytes));
  const auto ample = static_cast<size_t>(std::min<uint64_t>(std::max(bytes, 2 * before), limits.tensor_bytes));
  const auto growth = static_cast<double>(ample - before);
  check_working_bytes(limits, *held_bytes_ + growth);
  scan.bytes.reserve(ample);
  *held_bytes_ += growth;
}

void ControlFlowRunner::append_scans(size_t carried, int64_t trip, const Workspace& workspace) {
  for (size_t k = 0; k < scans_.size(); ++k) {
    const Binding& item = results_[1 + carried + k].binding;
    Scan& scan = scans_[k];
    if (trip == 0) scan.item = item.shape;
    require(item.shape == scan.item, "a scanned value changes its shape from ", scan.item, " to ", item.shape);
    const auto* first = static_cast<const std::byte*>(item.data);
    const DataType type = node_.output(carried + k)->type.data_type();
    require(bit_width(type) >= 8, "values of type ", type, " cannot be scanned");
    const size_t bytes = byte_size(type, element_count(item.shape));
    if (bytes > scan.bytes.capacity() - scan.bytes.size()) grow(scan, scan.bytes.size() + bytes, workspace);
    scan.bytes.insert(scan.bytes.end(), first, first + bytes);
  }
}

void ControlFlowRunner::rehearse_first_trip(Workspace& workspace) {
  if (!succeeds([&] { run_body(0, workspace); })) return;
  for (size_t k = 0; k < results_.size(); ++k) previous_[k].buffer.reserve(results_[k].buffer.capacity());
}

void ControlFlowRunner::run_loop(Workspace& workspace, std::span<Binding> bindings) {
  const auto carried = static_cast<size_t>(node_.as<Loop>()->carried);
  const int64_t limit = node_.input(0) ? only_element<int64_t>(binding_of(node_.input(0), bindings), "the limit")
                                       : std::numeric_limits<int64_t>::max();
  int64_t trip = 0;
  arguments_.push_back({{}, &trip});
  for (size_t k = 2; k < node_.inputs.size(); ++k) arguments_.push_back(binding_of(node_.input(k), bindings));
  for (size_t k = 0; k < scans_.size(); ++k) {
    // With no trips, the sizes that only a trip would tell are 0.
    const Dims& stacked = node_.output(carried + k)->shape;
    scans_[k].item = {};
    for (size_t axis = 1; axis < stacked.size(); ++axis) {
      scans_[k].item.push_back(stacked[axis].known() ? stacked[axis].number() : 0);
    }
    scans_[k].bytes.clear();
  }

  bool again = holds(binding_of(node_.input(1), bindings));
  if (workspace.rehearsal) {
    rehearse_first_trip(workspace);
  } else if (again && limit > 0 && is_counted(stage_.bodies.front())) {
    check_further_trips(workspace, limit);
  }
  for (; again && trip < limit; ++trip) {
    if (!workspace.rehearsal) {
      check_further_trips(workspace, 1);
      ++workspace.trips;
    } else if (--workspace.rehearsal->trips_left < 0) {
      break;
    }
    run_body(0, workspace);
    again = holds(results_[0].binding);
    append_scans(carried, trip, workspace);
    results_.swap(previous_);
    for (size_t k = 1; k <= carried; ++k) arguments_[k] = previous_[k].binding;
  }

  for (size_t k = 0; k < carried; ++k) bindings[node_.output(k)->id] = arguments_[1 + k];
  for (size_t k = 0; k < scans_.size(); ++k) {
    Binding& stacked = bindings[node_.output(carried + k)->id];
    stacked = {scans_[k].item, scans_[k].bytes.data()};
    stacked.shape.insert(0, trip);
  }
}

}  // namespace ferrule
