#include "plain_backend.h"

FERRULE_PLUGIN(ferrule::testing::PlainBackend)
