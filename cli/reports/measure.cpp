#include "reports/measure.h"

#include "inputs/inputs.h"
#include "timing.h"

namespace ferrule::cli {

ProfileReport measure_steps(Session& session, const TimingOptions& options) {
  constexpr size_t kMostRuns = 1000;
  const std::vector<Inputs> runs = read_inputs(session.model(), options, Missing::MakeUpForTiming);
  for (const Inputs& inputs : runs) session.run(inputs, options.signature);

  std::vector<StepInfo> steps;
  std::vector<std::vector<double>> times;
  size_t count = 0;
  const Stopwatch total;
  do {
    std::vector<StepInfo> latest = session.profile(runs.back(), options.signature);
    // State can send control flow another way. Only runs with the same steps are comparable.
    if (!std::ranges::equal(latest, steps, {}, &StepInfo::name, &StepInfo::name)) {
      times.assign(latest.size(), {});
      count = 0;
    }
    steps = std::move(latest);
    for (size_t k = 0; k < steps.size(); ++k) times[k].push_back(steps[k].seconds);
  } while (++count < kMostRuns && total.seconds() < options.seconds);

  for (size_t k = 0; k < steps.size(); ++k) steps[k].seconds = quantile(times[k], 0.5);
  return {Steps(std::move(steps)), count, measure_peak(options.session.threads)};
}

}  // namespace ferrule::cli
