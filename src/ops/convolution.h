#pragma once

#include "ferrule/ops/convolution.h"
#include "ops/window.h"
