#pragma once

#include "base/text.h"
#include "ferrule/error.h"

namespace ferrule {

[[noreturn]] void throw_error(std::initializer_list<TextPart> parts);

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw_error({TextPart(parts)...});
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_at_limit(const Parts&... parts) {
  throw LimitError(text(parts...));
}

/// Fails with the message unless `condition` holds. The message is built only on failure.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(parts...);
}

}  // namespace ferrule
