#pragma once

#include "ferrule/model.h"

namespace ferrule {

/// With ferrule's names for back ends in place of Arm NN's, and each back end listed once.
LoadOptions without_aliases(LoadOptions options);

}  // namespace ferrule
