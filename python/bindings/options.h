#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>

#include <functional>

#include "ferrule/tensor.h"

// Reading the options of a long job from what the package passes.
namespace ferrule::python {

template <class Field>
void read(const nanobind::dict& options, const char* key, Field& field) {
  if (!nanobind::try_cast(options[key], field))
    throw Error(nanobind::str("{} cannot be {!r}").format(key, options[key]).c_str());
}

/// Empty for None. It may be called without the GIL, for as long as `callable` lives.
inline std::function<void(std::string_view, size_t, size_t)> progress_through(nanobind::handle callable) {
  if (callable.is_none()) return {};
  return [=](std::string_view stage, size_t done, size_t total) {
    const nanobind::gil_scoped_acquire gil;
    callable(stage, done, total);
  };
}

}  // namespace ferrule::python
