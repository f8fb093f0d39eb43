#pragma once

// Every operator's descriptor.

#include "ferrule/ops/attention.h"
#include "ferrule/ops/convolution.h"
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/pooling.h"
#include "ferrule/ops/quantization.h"
#include "ferrule/ops/recurrent.h"
#include "ferrule/ops/reduction.h"
#include "ferrule/ops/reshaping.h"
#include "ferrule/ops/resize.h"
#include "ferrule/ops/sampling.h"
#include "ferrule/ops/selection.h"
#include "ferrule/ops/signal.h"
#include "ferrule/ops/suppression.h"
