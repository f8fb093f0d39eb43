#pragma once

#include <nanobind/nanobind.h>

namespace ferrule::python {

/// Adds the language model and its generations.
void define_language(nanobind::module_& module);

}  // namespace ferrule::python
