#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "ferrule/model.h"

namespace ferrule::cli {

struct ExecuteNetworkOptions {
  std::string model;
  LoadOptions load;
  /// Whether -T names the parser. ExecuteNetwork orders and writes outputs differently with its other executors.
  bool uses_parser = true;

  std::vector<std::string> input_names;
  std::vector<std::string> input_files;
  /// One for each input, or none.
  std::vector<std::string> input_shapes;
  bool quantizes_inputs = false;

  std::vector<std::string> output_names;
  std::vector<std::string> output_files;
  bool dequantizes_outputs = false;
  bool hides_outputs = false;
  bool json = false;

  size_t iterations = 1;
  /// In milliseconds; 0 for none.
  double threshold = 0;

  std::vector<std::string> expected_files;
  std::vector<std::string> other_backends;
  bool prints_layers = false;
  bool saves_layers = false;
  bool saves_graph = false;
  bool profiles = false;
  bool lists_steps = false;
};

/// Every flag of Arm NN's ExecuteNetwork. One that has no meaning here says so on standard error.
void add_execute_network_flags(CLI::App& command, ExecuteNetworkOptions& options);

}  // namespace ferrule::cli
