#include "ferrule/version.h"

#include "build_options.h"

namespace ferrule {

const char* version() { return FERRULE_VERSION; }

std::vector<std::string> built_without() { return {FERRULE_LEFT_OUT}; }

}  // namespace ferrule
