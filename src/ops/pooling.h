#pragma once

#include "ferrule/ops/pooling.h"
#include "ops/window.h"
