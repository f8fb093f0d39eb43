#pragma once

#include <nanobind/nanobind.h>

namespace ferrule::python {

/// Adds the trainer, gradients, fine-tuning and saving.
void define_training(nanobind::module_& module);

}  // namespace ferrule::python
