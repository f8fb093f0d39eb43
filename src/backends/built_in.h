#pragma once

#include "backends/backend.h"

namespace ferrule {

/// Those that are no plug-ins. Fails, and lists the choices, if a name is unknown.
Backends find_backends(std::span<const std::string> names);

}  // namespace ferrule
