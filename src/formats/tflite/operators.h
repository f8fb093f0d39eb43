#pragma once

#include <span>
#include <string_view>
#include <vector>

// The table from TFLite's operators to their lowerings.
namespace ferrule::tflite {

class Lowering;

struct OperatorRule {
  /// The schema's name for a built-in operator; any other is that of a custom one.
  std::string_view name;
  void (*lower)(Lowering& op);
  /// What is left out or done differently, for the documentation.
  std::string_view note = {};

  bool is_custom() const;
};

/// Every operator that can be imported, by name.
const std::vector<OperatorRule>& operator_rules();
/// Null if there is none.
const OperatorRule* find_rule(std::string_view name, bool is_custom);

// Each file in lowering/ gives its part of the table.
using OperatorRules = std::span<const OperatorRule>;
OperatorRules blocks_rules();
OperatorRules control_flow_rules();
OperatorRules convolution_rules();
OperatorRules conversion_rules();
OperatorRules detection_rules();
OperatorRules elementwise_rules();
OperatorRules indexing_rules();
OperatorRules lstm_rules();
OperatorRules matmul_rules();
OperatorRules mediapipe_rules();
OperatorRules movement_rules();
OperatorRules normalization_rules();
OperatorRules pooling_rules();
OperatorRules random_rules();
OperatorRules reduction_rules();
OperatorRules reshaping_rules();
OperatorRules rnn_rules();
OperatorRules signal_rules();
OperatorRules slicing_rules();
OperatorRules stablehlo_rules();
OperatorRules table_rules();
OperatorRules tensor_list_rules();

}  // namespace ferrule::tflite
