#include "base/public_call.h"

#include <new>

#include "base/fail.h"

namespace ferrule {

void rethrow_for_caller(std::string_view subject) {
  std::string_view why = "out of memory";
  try {
    throw;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    why = error.what();
  } catch (const std::bad_alloc& error) {
    if (std::string_view(error.what()).starts_with(why)) why = error.what();
  }
  fail(subject, subject.empty() ? "" : ": ", why);
}

}  // namespace ferrule
