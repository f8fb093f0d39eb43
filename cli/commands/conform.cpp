#include <algorithm>
#include <cmath>
#include <optional>

#include "commands/commands.h"
#include "conformance/trial.h"
#include "ferrule/devices.h"
#include "options.h"
#include "terminal/describe.h"
#include "terminal/json.h"
#include "terminal/progress.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

struct ConformOptions {
  LoadOptions load;
  std::vector<std::string> cases;
  int trials = 20;
  int seed = 0;
  bool json = false;
};

void declare(CLI::App& command, ConformOptions& options) {
  as_list(command.add_option("backends", options.load.backends, "The back end to test, or several to share the work"))
      ->required();
  add_plugin_flags(command, options.load);
  add_precision_flag(command, options.load);
  as_list(command.add_option("--cases", options.cases, "Only these (default: all)"));
  command.add_option("--trials", options.trials, "Random models for each case (default: 20)")->check(between(1, 1e6));
  command.add_option("--seed", options.seed, "That of the first trial (default: 0)")->check(between(0, 1e9));
  add_json_flag(command, options.json);
}

/// Real values for floats, and else the stored integers.
std::vector<double> numbers_of(const Tensor& tensor) {
  std::vector<double> numbers(tensor.size());
  copy(tensor.reinterpret(tensor.data_type()), Tensor(DataType::Float64, tensor.shape(), numbers.data()));
  return numbers;
}

/// Throws an Error that names the first element that differs by too much.
void check_output(size_t index, const Tensor& actual, const Tensor& expected, const Case& family, Precision precision) {
  const std::vector<double> got = numbers_of(actual);
  const std::vector<double> wanted = numbers_of(expected);
  double largest = 1;
  for (const double number : wanted) largest = std::isfinite(number) ? std::max(largest, std::fabs(number)) : largest;
  const DataType type = expected.data_type();
  // Fast precision may round every operand and partial sum to 16 bits.
  const bool is_float = type == DataType::Float32 || type == DataType::Float16;
  const double share = !is_float ? 0 : precision == Precision::Fast ? 1e-2 : type == DataType::Float32 ? 2e-5 : 2e-3;
  const double allowed = expected.type().quantization() ? family.steps : share * largest;
  for (size_t k = 0; k < wanted.size(); ++k) {
    const bool same = got[k] == wanted[k] || (std::isnan(got[k]) && std::isnan(wanted[k]));
    if (same || std::fabs(got[k] - wanted[k]) <= allowed) continue;
    fail("element {} of output {}, {}, is {} and should be {}", k, index, describe(expected), got[k], wanted[k]);
  }
}

/// The back ends get the model to themselves if they can take it all, so that none leaves a small one to another. None
/// if the first takes no part.
std::optional<Model> build(const Builder& builder, LoadOptions options) {
  const std::string tested = own_backend_name(options.backends.front());
  std::optional<Model> model;
  try {
    model = builder.build(options);
  } catch (const Error&) {
    options.backends.emplace_back("reference");
    model = builder.build(options);
  }
  return std::ranges::count(model->steps(), tested, &StepInfo::backend) > 0 ? model : std::nullopt;
}

/// Whether the back end took part. Throws if it went wrong.
bool run_trial(const Case& family, int seed, const LoadOptions& options) {
  constexpr int kRuns = 3;
  Trial trial(seed);
  family.build(trial);
  const std::optional<Model> model = build(trial.builder, options);
  if (!model) return false;
  Session tested(*model);
  Session reference(trial.builder.build({.backends = {"reference"}}));
  for (int run = 0; run < kRuns; ++run) {
    const std::vector<Tensor> inputs = trial.inputs();
    const std::vector<Tensor> actual = tested.run(inputs);
    const std::vector<Tensor> expected = reference.run(inputs);
    for (size_t k = 0; k < expected.size(); ++k) check_output(k, actual[k], expected[k], family, options.precision);
  }
  return true;
}

std::vector<Case> chosen_cases(const std::vector<std::string>& names) {
  const std::vector<Case>& all = conformance_cases();
  std::vector<std::string> known;
  for (const Case& family : all) known.push_back(family.name);
  std::vector<Case> chosen;
  for (const std::string& name : names.empty() ? known : names) {
    const auto found = std::ranges::find(all, name, &Case::name);
    if (found == all.end())
      throw UsageError("there is no case '" + name + "'; the cases are " + comma_separated(known));
    chosen.push_back(*found);
  }
  return chosen;
}

/// A model with no work, which keeps the back ends open from trial to trial.
Model open_backends(const LoadOptions& options) {
  Builder builder;
  builder.output("y", builder.input("x", DataType::Float32, {1}));
  return builder.build(options);
}

void conform(const ConformOptions& options) {
  const std::vector<Case> cases = chosen_cases(options.cases);
  const Model opener = open_backends(options.load);
  Progress progress("conform", cases.size() * options.trials);
  std::vector<Row> rows{{"passed", "declined", "failed", "case"}};
  Json results = Json::array();
  size_t successes = 0;
  size_t failures = 0;
  for (const Case& family : cases) {
    int passed = 0;
    int declined = 0;
    Json errors = Json::array();
    for (int seed = options.seed; seed < options.seed + options.trials; ++seed) {
      try {
        ++(run_trial(family, seed, options.load) ? passed : declined);
      } catch (const Error& error) {
        progress.hide();
        errors.push_back(Json::object({{"seed", seed}, {"error", error.what()}}));
        if (!options.json) fmt::print("{}, seed {}: {}\n", family.name, seed, error.what());
      }
      progress.advance(1, family.name);
    }
    const int failed = options.trials - passed - declined;
    successes += passed;
    failures += failed;
    rows.push_back({std::to_string(passed), std::to_string(declined), std::to_string(failed), family.name});
    results.push_back(
        Json::object({{"name", family.name}, {"passed", passed}, {"declined", declined}, {"failed", errors}}));
  }
  progress.hide();
  if (options.json) {
    print_json(Json::object({{"cases", results}}));
  } else {
    print_table(rows, 3);
  }
  if (failures > 0) fail("{} of {} trials failed", failures, cases.size() * options.trials);
  if (successes == 0) fail("no step of any trial ran on {}, so nothing was tested", options.load.backends.front());
}

}  // namespace

void add_conform_command(CLI::App& app) {
  define(
      add_command(app, "conform", "Test a back end against the reference, on random models",
                  {"ferrule conform opencl", "ferrule conform npu --plugins build --cases pool --seed 7 --trials 1"}),
      declare, conform);
}

}  // namespace ferrule::cli
