#pragma once

#include <string>
#include <vector>

#include "ferrule/session.h"

namespace soak {

/// An input, and what the reference back end makes of it when the state is fresh: the outputs, and then the states.
struct Case {
  ferrule::Tensor input;
  std::vector<ferrule::Tensor> expected;
};

struct Subject {
  std::string path;
  std::vector<ferrule::StateTie> states;
  /// Of more shapes than a session keeps plans for.
  std::vector<Case> cases;
};

/// Saves four small models in the folder: a CNN, an 8-bit perceptron, attention, and a recurrent cell with state whose
/// output's size depends on the data.
std::vector<Subject> make_subjects(const std::string& folder);

/// Resets the state and runs. Gives the outputs, and then the states.
std::vector<ferrule::Tensor> results_of(ferrule::Session& session, const ferrule::Tensor& input);

}  // namespace soak
