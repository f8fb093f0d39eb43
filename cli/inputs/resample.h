#pragma once

#include "files/wav.h"

namespace ferrule::cli {

/// The same sound at another rate, without the frequencies that either rate cannot hold.
Sound resampled(const Sound& sound, int64_t rate);

}  // namespace ferrule::cli
