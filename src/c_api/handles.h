#pragma once

#include "base/fail.h"
#include "base/function_ref.h"
#include "ferrule/ferrule.h"
#include "ferrule/model.h"

// What the C API's files share. A tensor's handle is a Tensor's address, so custom operators get handles for nothing.

struct ferrule_options {
  ferrule::LoadOptions options;
};

struct ferrule_model {
  ferrule::Model model;
  std::vector<std::string> signatures = model.signatures();
};

namespace ferrule::c_api {

/// Turns an exception into a status and the thread's message.
ferrule_status guarded(FunctionRef<void()> action) noexcept;

/// Fails if an argument is null.
template <class T>
T* present(T* pointer, std::string_view name) {
  require(pointer != nullptr, "the argument '", name, "' is NULL");
  return pointer;
}

inline std::string_view signature_or_main(const char* signature) { return signature ? signature : ""; }
/// Sets `size` unless that is null.
const char* with_size(const std::string& text, size_t* size);

inline const Tensor* unwrap(const ferrule_tensor* handle) { return reinterpret_cast<const Tensor*>(handle); }
inline const ferrule_tensor* wrap(const Tensor* tensor) { return reinterpret_cast<const ferrule_tensor*>(tensor); }
inline ferrule_tensor* as_handle(std::unique_ptr<Tensor> tensor) {
  return reinterpret_cast<ferrule_tensor*>(tensor.release());
}
/// Strings and sequences have no C form.
void require_numbers(DataType type);
inline ferrule_tensor* new_handle(Tensor tensor) {
  require_numbers(tensor.data_type());
  return as_handle(std::make_unique<Tensor>(std::move(tensor)));
}

ferrule_spec spec_of(DataType type, const Shape& shape);
/// Fails if the type or the rank is out of range.
TensorSpec checked_spec(const ferrule_spec& spec);

}  // namespace ferrule::c_api
