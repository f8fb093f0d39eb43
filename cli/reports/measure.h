#pragma once

#include "options.h"
#include "reports/reports.h"

namespace ferrule::cli {

/// Each step's median time on the last set of inputs, after a run on each set.
ProfileReport measure_steps(Session& session, const TimingOptions& options);

}  // namespace ferrule::cli
