// The functions that LiteRT calls. No exception may leave them.

#include "claims.h"

namespace ferrule::delegate {
namespace {

using litert::Context;
using litert::Status;

struct Instance {
  Settings settings;
  litert::Delegate handle;
};

/// LiteRT makes the kernels during the call that replaces the nodes, and passes them nothing of ours but the delegate,
/// which other threads may be using.
thread_local Claims* current_claims = nullptr;

/// Of the exception that is being handled.
const char* current_message() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "a back end threw something that is no std::exception";
  }
}

template <class Work>
Status reporting(Context* context, Work work) {
  try {
    work();
    return Status::Ok;
  } catch (...) {
    context->report_error(context, "ferrule delegate: %s", current_message());
    return Status::Error;
  }
}

void* make_kernel(Context* context, const char* partition, size_t /*length*/) {
  std::unique_ptr<Kernel> kernel;
  reporting(context,
            [&] { kernel = current_claims->take_kernel(*reinterpret_cast<const litert::Partition*>(partition)); });
  return kernel.release();
}

template <void (Kernel::*Method)(Context&)>
Status call_kernel(Context* context, litert::Node* node) {
  if (!node->user_data) return Status::Error;
  return reporting(context, [&] { (static_cast<Kernel*>(node->user_data)->*Method)(*context); });
}

constexpr litert::Registration kRegistration{
    .init = make_kernel,
    .free = [](Context*, void* kernel) { delete static_cast<Kernel*>(kernel); },
    .prepare = call_kernel<&Kernel::prepare>,
    .invoke = call_kernel<&Kernel::invoke>,
    .builtin_code = litert::kDelegateCode,
    .custom_name = "FerruleDelegate",
    .version = 1};

void claim_nodes(Context& context, Instance& instance) {
  const Settings& settings = instance.settings;
  Claims claims(context, settings);
  const std::vector<int> nodes = claims.nodes();
  const size_t total = nodes.size() + claims.refusals().size();
  std::string report = "ferrule takes " + std::to_string(nodes.size()) + " of " + std::to_string(total) + " nodes";
  for (const std::string& refusal : claims.refusals()) report += "\nnot " + refusal;
  if (!settings.allows_fallback && nodes.size() < total) throw Error("fallback is disabled, but " + report);
  settings.log(Severity::Info, report);

  current_claims = &claims;
  const Status status = context.replace_nodes(&context, kRegistration, make_array(nodes).get(), &instance.handle);
  current_claims = nullptr;
  check(status, "hand over the nodes");
}

Status prepare(Context* context, litert::Delegate* handle) {
  return reporting(context, [&] { claim_nodes(*context, *static_cast<Instance*>(handle->data)); });
}

}  // namespace

extern "C" [[gnu::visibility("default")]] litert::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count, void (*report_error)(const char*)) {
  try {
    auto* instance = new Instance{parse_settings({keys, count}, {values, count}), {}};
    instance->handle = {.data = instance, .prepare = prepare, .flags = litert::kAllowsDynamicTensors};
    return &instance->handle;
  } catch (...) {
    if (report_error) {
      report_error(current_message());
    } else {
      Settings().log(Severity::Error, current_message());
    }
    return nullptr;
  }
}

extern "C" [[gnu::visibility("default")]] void tflite_plugin_destroy_delegate(litert::Delegate* handle) {
  if (handle) delete static_cast<Instance*>(handle->data);
}

}  // namespace ferrule::delegate
