#include "c_api/handles.h"

#include "ferrule/version.h"

#include <algorithm>

namespace ferrule::c_api {
namespace {

static_assert(FERRULE_MAX_RANK == kMaxRank && FERRULE_BOOL == static_cast<int>(DataType::Bool) &&
              FERRULE_UINT4 == static_cast<int>(DataType::UInt4));

thread_local std::string last_error;

ferrule_status report(ferrule_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";  // Short enough to need no allocation.
  }
  return status;
}

}  // namespace

ferrule_status guarded(FunctionRef<void()> action) noexcept {
  try {
    action();
    return FERRULE_OK;
  } catch (const Cancelled& error) {
    return report(FERRULE_CANCELLED, error.what());
  } catch (const std::bad_alloc&) {
    return report(FERRULE_FAILED, "out of memory");
  } catch (const std::exception& error) {
    return report(FERRULE_FAILED, error.what());
  } catch (...) {
    return report(FERRULE_FAILED, "a callback or a back end threw something that is no std::exception");
  }
}

const char* with_size(const std::string& text, size_t* size) {
  if (size) *size = text.size();
  return text.c_str();
}

void require_numbers(DataType type) {
  require(type <= DataType::UInt4, "the C API does not support the type ", type, "; use C++ or Python");
}

ferrule_spec spec_of(DataType type, const Shape& shape) {
  require_numbers(type);
  ferrule_spec spec{static_cast<ferrule_type>(type), static_cast<int32_t>(shape.size())};
  std::copy(shape.begin(), shape.end(), spec.shape);
  return spec;
}

TensorSpec checked_spec(const ferrule_spec& spec) {
  require(spec.type >= 0 && spec.type <= FERRULE_UINT4, "there is no type ", spec.type);
  require(spec.rank >= 0 && spec.rank <= FERRULE_MAX_RANK, "a tensor cannot have ", spec.rank, " axes");
  return {static_cast<DataType>(spec.type), Shape(spec.shape, spec.shape + spec.rank)};
}

}  // namespace ferrule::c_api

using namespace ferrule;
using namespace ferrule::c_api;

const char* ferrule_version() { return ferrule::version(); }
const char* ferrule_last_error() { return last_error.c_str(); }

ferrule_status ferrule_tensor_new(const ferrule_spec* spec, void* memory, ferrule_tensor** tensor) {
  return guarded([&] {
    *present(tensor, "tensor") = nullptr;
    const auto [type, shape] = checked_spec(*present(spec, "spec"));
    *tensor = new_handle(memory ? Tensor(type, shape, memory) : Tensor(type, shape));
  });
}

void ferrule_tensor_free(ferrule_tensor* tensor) { delete unwrap(tensor); }

void ferrule_tensor_spec(const ferrule_tensor* tensor, ferrule_spec* spec) {
  *spec = spec_of(unwrap(tensor)->data_type(), unwrap(tensor)->shape());
}

void* ferrule_tensor_data(const ferrule_tensor* tensor) { return unwrap(tensor)->data(); }
size_t ferrule_tensor_bytes(const ferrule_tensor* tensor) { return unwrap(tensor)->byte_size(); }
