#pragma once

#include "options.h"

namespace ferrule::cli {

void run(const Options& options);
void bench(const Options& options);
void inspect(const Options& options);
void profile(const Options& options);

}  // namespace ferrule::cli
