#pragma once

#include <span>
#include <string_view>

// What ferrule has for each part of Arm NN and of the Compute Library.
namespace ferrule::docs {

/// The lists are separated by commas.
struct Counterpart {
  /// Each gets a row.
  std::string_view names;
  /// Rows of the table of operators, as "Operator" or "Operator variant".
  std::string_view operators;
  std::string_view note = {};
};

std::span<const Counterpart> arm_nn_layers();
std::span<const Counterpart> compute_library_functions();

}  // namespace ferrule::docs
