#include "formats/tflite/operators.h"

#include <algorithm>

#include "base/made_once.h"
#include "formats/tflite/file/builtin_names.h"

namespace ferrule::tflite {
namespace {

std::vector<OperatorRule> gather_rules() {
  // clang-format off
  const OperatorRules families[] = {
      blocks_rules(),
      control_flow_rules(),
      convolution_rules(),
      conversion_rules(),
      detection_rules(),
      elementwise_rules(),
      indexing_rules(),
      lstm_rules(),
      matmul_rules(),
      mediapipe_rules(),
      movement_rules(),
      normalization_rules(),
      pooling_rules(),
      random_rules(),
      reduction_rules(),
      reshaping_rules(),
      rnn_rules(),
      signal_rules(),
      slicing_rules(),
      stablehlo_rules(),
      table_rules(),
      tensor_list_rules(),
  };
  // clang-format on
  std::vector<OperatorRule> rules;
  for (const OperatorRules family : families) rules.insert(rules.end(), family.begin(), family.end());
  std::ranges::sort(rules, {}, &OperatorRule::name);
  return rules;
}

}  // namespace

bool OperatorRule::is_custom() const { return !builtin_code(name); }

const std::vector<OperatorRule>& operator_rules() {
  return made_once([] { return gather_rules(); });
}

const OperatorRule* find_rule(std::string_view name, bool is_custom) {
  const std::vector<OperatorRule>& rules = operator_rules();
  const auto found = std::ranges::lower_bound(rules, name, {}, &OperatorRule::name);
  return found != rules.end() && found->name == name && found->is_custom() == is_custom ? &*found : nullptr;
}

}  // namespace ferrule::tflite
