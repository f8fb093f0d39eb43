#pragma once

#include <exception>
#include <string_view>

#include "base/float_mode.h"

namespace ferrule {

/// In a handler: throws the exception on as the caller is to see it. An Error gets `subject` at its front, and a lack
/// of memory becomes an Error.
[[noreturn]] void rethrow_for_caller(std::string_view subject);

/// Does the work of a public function, in ferrule's own floating-point mode. `subject` is what messages start with,
/// such as the model's file, and may be empty.
template <class Action>
auto public_call(std::string_view subject, Action action) {
  const FloatMode mode;
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_for_caller(subject);
  }
}

}  // namespace ferrule
