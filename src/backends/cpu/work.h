#pragma once

#include "base/work.h"

namespace ferrule::cpu {

// Here a Range is one of indices, and not the operator.
using work::bytes_of;
using work::floats_at;
using work::for_each_range;
using work::Range;
using work::Regions;
using work::useful_threads;

}  // namespace ferrule::cpu
