#pragma once

#include "reports/reports.h"

namespace ferrule::cli {

/// In the Trace Event format, which Perfetto opens: the steps end to end, on a track for each back end, and the arena.
Json trace_of(const ProfileReport& report, const std::string& model);

}  // namespace ferrule::cli
