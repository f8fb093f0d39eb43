#include <filesystem>

#include "commands/bench_language.h"
#include "commands/commands.h"
#include "inputs/inputs.h"
#include "inputs/model.h"
#include "reports/reports.h"
#include "terminal/describe.h"
#include "timing.h"

namespace ferrule::cli {
namespace {

constexpr size_t kFewestRuns = 8;
/// Bounds the memory of a long measurement, which then reports its latest runs.
constexpr size_t kMostTimes = size_t{1} << 20;

void bench_runs(const Model& model, double load_ms, const TimingOptions& options) {
  BenchReport report{.load_ms = load_ms};
  const std::vector<Inputs> runs = read_inputs(model, options, Missing::MakeUpForTiming);
  for (const Tensor& input : runs[0]) report.inputs.push_back(describe(input));

  const Stopwatch starting;
  Session session(model, options.session);
  session.run(runs[0], options.signature);
  report.first_ms = starting.seconds() * 1e3;

  std::vector<double> times;
  // The first quarter only warms the caches and the clock speed.
  const auto drop_first_quarter = [&] { times.erase(times.begin(), times.begin() + std::ssize(times) / 4); };
  for (const Stopwatch total; report.runs < kFewestRuns || total.seconds() < options.seconds;) {
    const Inputs& inputs = runs[++report.runs % runs.size()];
    const Stopwatch running;
    session.run(inputs, options.signature);
    times.push_back(running.seconds() * 1e3);
    if (times.size() == kMostTimes) drop_first_quarter();
  }
  drop_first_quarter();

  report.min_ms = quantile(times, 0);
  report.median_ms = quantile(times, 0.5);
  report.p90_ms = quantile(times, 0.9);
  report.weight_bytes = model.weight_bytes();
  report.arena_bytes = session.arena_bytes();
  if (options.json) {
    print_json(report);
  } else {
    print_text(report);
  }
}

void bench(const TimingOptions& options) {
  std::error_code unreadable;
  if (!std::filesystem::is_directory(options.model, unreadable)) {
    const Stopwatch loading;
    const Model model = load_model(options);
    const bool gives_inputs = !options.runs[0].files.empty() || !options.runs[0].shapes.empty();
    if (gives_inputs || !is_decoder(model)) return bench_runs(model, loading.seconds() * 1e3, options);
  }
  bench_language(options);
}

}  // namespace

void add_bench_command(CLI::App& app) {
  define(add_command(app, "bench", "Time whole runs, or a language model's tokens",
                     {"ferrule bench model.onnx --threads 1",
                      "ferrule bench model.onnx --shape 1x3x480x640 --seconds 5 --json", "ferrule bench smollm/"}),
         add_timing_flags, bench);
}

}  // namespace ferrule::cli
